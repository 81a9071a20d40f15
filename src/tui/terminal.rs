//! Takes over the terminal, and gives it back however the dashboard ends.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::time::Duration;

use crossterm::clipboard::CopyToClipboard;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, Event,
    MouseEventKind,
};
use crossterm::terminal::{
    EnterAlternateScreen, LeaveAlternateScreen, disable_raw_mode, enable_raw_mode,
    is_raw_mode_enabled,
};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::style::Color;
use tokio::sync::mpsc;

use super::App;

/// Keys this close together came in one piece, since nobody types so fast.
const BURST: Duration = Duration::from_millis(1);

pub struct Console {
    /// Its own `drop` panics when the terminal is gone.
    terminal: ManuallyDrop<Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    has_color: bool,
    has_mouse: bool,
}

impl Console {
    pub fn take() -> io::Result<Self> {
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
            64 << 10,
            io::stdout(),
        )))?;
        log::info!("window: {}", terminal.size()?);
        let has_color = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let console = Self {
            terminal: ManuallyDrop::new(terminal),
            has_color,
            has_mouse: false,
        };
        enter()?;
        Ok(console)
    }

    /// Gives the terminal back to the shell until `fg`, as Ctrl-Z does outside raw mode.
    pub fn suspend(&mut self) -> io::Result<()> {
        #[cfg(unix)]
        {
            restore();
            // Where the signal cannot be sent, the dashboard simply goes on.
            crate::transport::clock::stand_still(|| {
                let _ = rustix::process::kill_current_process_group(rustix::process::Signal::TSTP);
            });
            enter()?;
            self.has_mouse = false;
            // Unlike `clear`, this does not ask the terminal where its cursor is.
            let area = self.terminal.size()?.into();
            self.terminal.resize(area)?;
        }
        Ok(())
    }

    pub fn draw(&mut self, app: &mut App) -> io::Result<()> {
        if self.has_mouse != app.wants_mouse() {
            self.has_mouse = !self.has_mouse;
            // A console with no mouse works without one.
            let _ = match self.has_mouse {
                true => execute!(io::stdout(), EnableMouseCapture),
                false => execute!(io::stdout(), DisableMouseCapture),
            };
        }
        self.terminal.draw(|frame| {
            app.draw(frame);
            // Left to crossterm, a suppressed colour would reset bold and reverse as well.
            if !self.has_color {
                for cell in &mut frame.buffer_mut().content {
                    _ = cell.set_fg(Color::Reset);
                }
            }
        })?;
        Ok(())
    }

    /// Asks the terminal to set the clipboard, which also works over SSH.
    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        restore();
    }
}

fn enter() -> io::Result<()> {
    enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen)?;
    // Older Windows consoles cannot mark pastes; `input` tells them by their look.
    let _ = execute!(io::stdout(), EnableBracketedPaste);
    Ok(())
}

/// Events, with those that came at once together. Reads on a thread of its own, because crossterm
/// spins for ever inside a read of a lost terminal.
pub fn bursts() -> mpsc::Receiver<io::Result<Vec<Event>>> {
    let (sender, receiver) = mpsc::channel(64);
    std::thread::spawn(move || while sender.blocking_send(read_burst()).is_ok() {});
    receiver
}

fn read_burst() -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    while events.is_empty() || crossterm::event::poll(BURST)? {
        match crossterm::event::read()? {
            // The pointer's every move is reported, and changes nothing.
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved => {}
            event => events.push(event),
        }
    }
    Ok(events)
}

/// Ends when the terminal is gone. No signal tells of that unless it is the controlling one.
pub async fn hang_up() {
    #[cfg(unix)]
    if io::IsTerminal::is_terminal(&io::stdin())
        && let Ok(input) = std::os::fd::AsFd::as_fd(&io::stdin())
            .try_clone_to_owned()
            .and_then(tokio::net::unix::pipe::Receiver::from_owned_fd_unchecked)
    {
        while let Ok(state) = input.ready(tokio::io::Interest::READABLE).await {
            if state.is_read_closed() {
                return;
            }
            // Keys are for crossterm to read; this only waits for the next change.
            let _ = input.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        }
    }
    std::future::pending().await
}

pub fn restore() {
    if is_raw_mode_enabled().unwrap_or(true) {
        // A terminal that refuses these is gone.
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = execute!(io::stdout(), DisableMouseCapture);
        let _ = (
            disable_raw_mode(),
            execute!(io::stdout(), LeaveAlternateScreen, cursor::Show),
        );
    }
}
