use std::io::{Read, Write};
use std::sync::mpsc;
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::Home;

/// The real binary in a pseudo-terminal of 80 by 24.
pub struct Terminal {
    pub master: Box<dyn MasterPty>,
    pub child: Box<dyn Child>,
    keys: Box<dyn Write>,
    pub output: mpsc::Receiver<Vec<u8>>,
    pub parser: vt100::Parser,
    pub raw: Vec<u8>,
}

impl Terminal {
    pub fn open(home: &Home, arguments: &str) -> Self {
        Self::open_program(home, Home::BINARY, arguments)
    }

    pub fn open_program(home: &Home, program: &str, arguments: &str) -> Self {
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(arguments.split(' '));
        command.env_clear();
        command.cwd(home.path(""));
        home.environment()
            .into_iter()
            .for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) =
            (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = reader.read(&mut buffer) {
                let _ = sender.send(buffer[..read].to_vec());
            }
        });
        let keys = pair.master.take_writer().unwrap();
        Self {
            master: pair.master,
            child,
            keys,
            output,
            parser: vt100::Parser::new(24.try_into().unwrap(), 80.try_into().unwrap(), 0),
            raw: Vec::new(),
        }
    }

    pub fn press(&mut self, keys: &str, awaited: &str) {
        self.press_until(keys, |screen| screen.contains(awaited));
    }

    pub fn press_until(&mut self, keys: &str, is_awaited: impl Fn(&str) -> bool) {
        self.keys.write_all(keys.as_bytes()).unwrap();
        while !is_awaited(&self.parser.screen().contents()) {
            let Ok(bytes) = self.output.recv_timeout(Duration::from_secs(30)) else {
                panic!("the screen stayed at\n{}", self.parser.screen().contents());
            };
            self.parser.process(&bytes);
            self.raw.extend(bytes);
        }
    }
}
