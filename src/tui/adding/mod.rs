//! Adding a relay, step by step: a paste, a question, a choice of models, and a search for their APIs.
//! Pasted text is never shown, since it holds a key.

mod picker;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use crossterm::event::{KeyCode, KeyEvent};
use futures_util::future::BoxFuture;

use crate::config::Addition;
use crate::config::paste::{Key, Pasted};
use crate::engine::discovery::{Discovered, Listing, Scout};
use crate::model::Row;
use crate::text::{count, list, nearest};
pub use picker::Picker;

/// What the command line has said already.
#[derive(Clone, Default)]
pub struct Opening {
    pub text: String,
    pub name: Option<String>,
    pub models: Vec<String>,
    pub key: Option<Key>,
}

impl Opening {
    pub fn read(&self) -> Result<Pasted> {
        let mut pasted = Pasted::read(&self.text)?;
        if let Some(key) = &self.key {
            pasted.keys = vec![key.clone()];
        }
        Ok(pasted)
    }
}

pub struct Adding {
    path: PathBuf,
    pub opening: Opening,
    pub pasted: Pasted,
    pub stage: Stage,
    /// What went wrong at the last step.
    pub trouble: Vec<String>,
    /// A question is answered only once it has been on screen.
    pub was_drawn: bool,
    /// The model that the relay did not know, where that is why we are here.
    unknown_model: Option<String>,
}

pub enum Stage {
    Paste,
    /// With the cursor.
    WhichUrl(usize),
    WhichKey(usize),
    Question(Target),
    Listing(Target, BoxFuture<'static, Result<Listing>>),
    Picking(Target, Box<Picker>),
    Probing(Target, Box<Picker>, BoxFuture<'static, Discovered>),
}

#[derive(Clone)]
pub struct Target {
    addition: Addition,
    scout: Arc<Scout>,
    pub name: String,
}

/// How adding ends.
pub enum End {
    Cancelled,
    /// The config has new rows. This is what to say of them.
    Added(String),
}

/// What a step that was waited for has brought.
pub enum Answer {
    Listed(Result<Listing>),
    Probed(Discovered),
}

impl Target {
    fn new(addition: Addition) -> Result<Self> {
        let trial = addition.trial()?;
        Ok(Self {
            name: trial.providers[0].name.clone(),
            scout: Arc::new(Scout::new(trial)?),
            addition,
        })
    }
}

impl Adding {
    pub fn new(path: &Path, opening: Opening) -> Self {
        let mut adding = Self {
            path: path.into(),
            opening,
            pasted: Pasted::default(),
            stage: Stage::Paste,
            trouble: Vec::new(),
            was_drawn: false,
            unknown_model: None,
        };
        if !adding.opening.text.is_empty() {
            adding.read();
        }
        adding
    }

    /// Other models for a row's relay, which has been given its key already.
    pub fn for_row(path: &Path, row: &Row) -> Result<Self> {
        let mut adding = Self::new(path, Opening::default());
        adding.unknown_model = Some(row.model.clone());
        adding.list(Target::new(Addition::like(path, row)?)?);
        Ok(adding)
    }

    /// Whether nothing has been typed or pasted yet.
    pub fn is_blank(&self) -> bool {
        matches!(self.stage, Stage::Paste) && self.opening.text.is_empty()
    }

    /// Whether keys that came at once are text, from a terminal that does not mark its pastes.
    pub fn takes_as_paste(&self, keys: &[KeyEvent]) -> bool {
        let characters = keys
            .iter()
            .filter(|key| key.code.as_char().is_some())
            .count();
        match self.stage {
            // Quick typing comes in twos and threes.
            Stage::Paste => characters > 5,
            Stage::Picking(..) => characters > 20,
            _ => characters > 1,
        }
    }

    /// A URL and its key often come in two pastes, so each adds to those before it.
    pub fn paste(&mut self, text: &str) {
        match &mut self.stage {
            Stage::Picking(_, picker) => {
                let is_name = !text.trim().contains(char::is_whitespace) && text.len() <= 200;
                if is_name && Pasted::read(text).is_ok_and(|pasted| pasted.keys.is_empty()) {
                    picker.paste(text.trim());
                }
            }
            Stage::Listing(..) | Stage::Probing(..) => {}
            _ => {
                self.opening.text += text;
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if !self.opening.text.ends_with(['\n', '\r']) {
            self.opening.text.push('\n');
        }
        self.read();
    }

    pub fn press(&mut self, key: KeyEvent) -> Option<End> {
        if key.code == KeyCode::Esc {
            return self.go_back();
        }
        let choices = match self.stage {
            Stage::WhichUrl(_) => self.pasted.urls.len(),
            _ => self.pasted.keys.len(),
        };
        match (&mut self.stage, key.code) {
            (Stage::Paste, KeyCode::Enter) if !self.opening.text.is_empty() => self.end_line(),
            (Stage::Paste, KeyCode::Backspace) => _ = self.opening.text.pop(),
            (Stage::Paste, KeyCode::Char(c)) => self.opening.text.push(c),
            (
                Stage::WhichUrl(cursor) | Stage::WhichKey(cursor),
                KeyCode::Up | KeyCode::Char('k'),
            ) => *cursor = cursor.saturating_sub(1),
            (
                Stage::WhichUrl(cursor) | Stage::WhichKey(cursor),
                KeyCode::Down | KeyCode::Char('j'),
            ) => *cursor = (*cursor + 1).min(choices - 1),
            (Stage::WhichUrl(cursor), KeyCode::Enter) => {
                self.pasted.urls = vec![self.pasted.urls[*cursor].clone()];
                self.ask();
            }
            (Stage::WhichKey(cursor), KeyCode::Enter) => {
                self.pasted.keys = vec![self.pasted.keys[*cursor].clone()];
                self.ask();
            }
            (Stage::Question(target), KeyCode::Char('y' | 'Y')) if self.was_drawn => {
                let target = target.clone();
                match self.opening.models.clone() {
                    models if models.is_empty() => self.list(target),
                    models => self.probe(target, Box::new(Picker::new(Listing::default(), models))),
                }
            }
            (Stage::Question(_), KeyCode::Char('n' | 'N')) => return self.go_back(),
            (Stage::Picking(_, picker), KeyCode::Enter)
                if self.was_drawn && !picker.choice().is_empty() =>
            {
                if let Stage::Picking(target, picker) =
                    std::mem::replace(&mut self.stage, Stage::Paste)
                {
                    self.probe(target, picker);
                }
            }
            (Stage::Picking(_, picker), _) => picker.press(key),
            _ => {}
        }
        None
    }

    /// Drops the text, and with it any request in flight.
    fn go_back(&mut self) -> Option<End> {
        if self.is_blank() || self.unknown_model.is_some() {
            return Some(End::Cancelled);
        }
        self.clear();
        None
    }

    fn clear(&mut self) {
        self.opening.text.clear();
        self.pasted = Pasted::default();
        self.unknown_model = None;
        self.enter(Stage::Paste);
    }

    fn enter(&mut self, stage: Stage) {
        self.stage = stage;
        self.trouble.clear();
        self.was_drawn = false;
    }

    fn start_again(&mut self, error: &anyhow::Error) {
        self.clear();
        self.trouble.push(format!("Not added: {error:#}"));
    }

    fn read(&mut self) {
        match self.opening.read() {
            Ok(pasted) => self.pasted = pasted,
            Err(error) => return self.start_again(&error),
        }
        match self.pasted.lack() {
            Some(lack) => {
                self.enter(Stage::Paste);
                self.trouble.push(format!("So far {lack}."));
            }
            None => self.ask(),
        }
    }

    fn ask(&mut self) {
        let pasted = &self.pasted;
        let (url, key) = match (&pasted.urls[..], &pasted.keys[..]) {
            ([url], [key]) => (url, key),
            ([_], _) => return self.enter(Stage::WhichKey(0)),
            _ => return self.enter(Stage::WhichUrl(0)),
        };
        let name = self.opening.name.as_deref().or(pasted.name.as_deref());
        match Addition::new(&self.path, name, url, key, pasted.auth).and_then(Target::new) {
            Ok(target) => self.enter(Stage::Question(target)),
            Err(error) => self.start_again(&error),
        }
    }

    fn list(&mut self, target: Target) {
        let scout = target.scout.clone();
        self.enter(Stage::Listing(
            target,
            Box::pin(async move { scout.list().await }),
        ));
    }

    fn probe(&mut self, target: Target, picker: Box<Picker>) {
        let scout = target.scout.clone();
        let models = picker.choice();
        let listing = picker.listing.clone();
        let probing = Box::pin(async move { scout.probe(&models, &listing).await });
        self.enter(Stage::Probing(target, picker, probing));
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Listing(..) | Stage::Probing(..))
    }

    /// Safe to cancel; waits for ever when nothing is in flight.
    pub async fn next(&mut self) -> Answer {
        match &mut self.stage {
            Stage::Listing(_, listing) => Answer::Listed(listing.await),
            Stage::Probing(.., probing) => Answer::Probed(probing.await),
            _ => std::future::pending().await,
        }
    }

    pub fn absorb(&mut self, answer: Answer) -> Option<End> {
        match (answer, std::mem::replace(&mut self.stage, Stage::Paste)) {
            (Answer::Listed(Err(error)), _) => self.start_again(&error),
            (Answer::Listed(Ok(listing)), Stage::Listing(target, _)) => {
                let names = listing.models.iter().map(|model| model.name.as_str());
                let named = match &self.unknown_model {
                    Some(unknown) => nearest(unknown, names)
                        .into_iter()
                        .filter(|name| name != unknown)
                        .take(1)
                        .map(String::from)
                        .collect(),
                    None => self.pasted.models.clone(),
                };
                let failure = listing.failure.clone();
                let suggested = listing.suggested(&named);
                self.enter(Stage::Picking(
                    target,
                    Box::new(Picker::new(listing, suggested)),
                ));
                self.trouble.extend(failure.map(|reason| {
                    format!("The relay gives no list, so type a model's name. {reason}")
                }));
            }
            (Answer::Probed(found), Stage::Probing(target, picker, _))
                if found.served.is_empty() =>
            {
                self.enter(Stage::Picking(
                    target,
                    Box::new(Picker::new(picker.listing, Vec::new())),
                ));
                self.trouble = found.lines();
            }
            (Answer::Probed(found), Stage::Probing(target, picker, _)) => {
                match target.addition.write(&found.served) {
                    Ok(rows) => return Some(End::Added(self.summary(rows, &found))),
                    Err(error) => {
                        self.enter(Stage::Picking(target, picker));
                        self.trouble.push(format!("Not added: {error:#}"));
                    }
                }
            }
            _ => {}
        }
        None
    }

    fn summary(&self, rows: usize, found: &Discovered) -> String {
        let mut summary = match rows {
            0 => "The config has these rows already.".into(),
            _ => format!("Added {} to the config.", count(rows, "row")),
        };
        if !found.unserved.is_empty() {
            summary += &format!(
                " Not served: {}.",
                list(found.unserved.iter().map(|(model, _)| model))
            );
        }
        if let Some(model) = &self.unknown_model {
            summary += &format!(" {model} stays in it until you remove it.");
        }
        summary
    }
}
