//! `relaygrid add`.

use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::Exit;
use super::output::{Destination, can_ask, read_input, tell};
use super::run::{Source, launch};
use super::selection::Selection;
use crate::config::paste::{Key, LARGEST_PASTE, Pasted};
use crate::config::{Addition, Config, Provider, Served};
use crate::engine::discovery::{
    Discovered, Listing, MOST_MODELS, MOST_REQUESTS, PROBING_MAY_BE_FORBIDDEN, Scout,
};
use crate::text::{count, list, visible};
use crate::tui::Opening;

const END_OF_INPUT: &str = if cfg!(windows) {
    "Ctrl-Z and Enter"
} else {
    "Ctrl-D"
};

#[derive(clap::Args)]
pub struct Args {
    /// What the vendor gave, or - for standard input, which keeps the key out of your shell's history [default: ask]
    #[arg(value_name = "TEXT")]
    words: Vec<String>,
    /// What to call the relay [default: its host]
    #[arg(long)]
    name: Option<String>,
    /// Add this model; repeatable [default: those that the text names, or a few from the relay's list]
    #[arg(long = "model", value_name = "MODEL")]
    models: Vec<String>,
    /// Take the key from this environment variable, and write only its name
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
    /// Send the key and write the config without asking
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(args: Args, path: &Path) -> Result<Exit> {
    ensure!(
        args.models.len() <= MOST_MODELS,
        "at most {MOST_MODELS} models can be added at once"
    );
    let known = Config::load_if_any(path)?;
    let identity = |row: &Provider| (row.name.clone(), row.model.clone(), row.dialect);
    let known: HashSet<_> = known.providers.iter().map(identity).collect();
    let asks = !args.yes && can_ask();
    let is_typed = io::stdin().is_terminal();
    let text = if !args.words.is_empty() && args.words != ["-"] {
        args.words.join(" ")
    } else if asks && is_typed {
        String::new()
    } else {
        if is_typed {
            tell(&format!("Paste the text, and then press {END_OF_INPUT}."));
        }
        let bytes = read_input(Path::new("-"), LARGEST_PASTE as u64)?;
        String::from_utf8(bytes).map_err(|_| anyhow!("the text is not UTF-8"))?
    };
    let opening = Opening {
        text,
        name: args.name,
        models: args
            .models
            .iter()
            .map(|model| model.trim().into())
            .collect(),
        key: args.key_env.map(Key::Variable),
    };
    if !asks && !add_unasked(&opening, path, args.yes).await? {
        return Ok(Exit::Fine);
    }
    // The rows that were there before cost requests too, and nobody asked for them.
    let load = || {
        let mut config = Config::load_if_any(path)?;
        config
            .providers
            .retain(|row| !known.contains(&identity(row)));
        Ok(config)
    };
    let source = Source {
        title: path.display().to_string(),
        load: &load,
        simulated: false,
        config: Some(path),
        opening: asks.then_some(opening),
    };
    launch(source, &Selection::default(), &Destination::default(), asks).await
}

/// Returns whether any row was added.
async fn add_unasked(opening: &Opening, path: &Path, is_agreed: bool) -> Result<bool> {
    let pasted = opening.read()?;
    if let Some(lack) = pasted.lack() {
        bail!(lack);
    }
    let (url, key) = only_choice(&pasted)?;
    let name = opening.name.as_deref().or(pasted.name.as_deref());
    let addition = Addition::new(path, name, url, key, pasted.auth)?;
    let scout = Scout::new(addition.trial()?)?;
    tell(&format!(
        "{} will get {key}, at {}",
        url.host_str().unwrap_or_default(),
        pasted.shown_url(url)
    ));
    tell(PROBING_MAY_BE_FORBIDDEN);
    ensure!(
        is_agreed,
        "nothing was sent or written, since there is no terminal to ask on; add --yes to agree"
    );
    let served = discover(&scout, &opening.models, &pasted.models).await?;
    let rows = addition.write(&served)?;
    tell(&match rows {
        0 => format!("{} has these rows already.", path.display()),
        _ => format!(
            "Added {} to {}, as {}.",
            count(rows, "row"),
            path.display(),
            visible(&addition.name)
        ),
    });
    Ok(rows > 0)
}

fn only_choice(pasted: &Pasted) -> Result<(&url::Url, &Key)> {
    const ADVICE: &str =
        "Paste only one, or run `relaygrid add` in a terminal, without --yes, to choose";
    match (&pasted.urls[..], &pasted.keys[..]) {
        ([url], [key]) => Ok((url, key)),
        ([_], keys) => bail!(
            "the text has several keys: {}. {ADVICE}",
            list(keys.iter().take(8))
        ),
        (urls, _) => {
            let shown = urls.iter().take(8).map(|url| pasted.shown_url(url));
            bail!("the text has several URLs: {}. {ADVICE}", list(shown))
        }
    }
}

/// `chosen` by the user, or else suggested, with those that the text `named` first.
pub async fn discover(scout: &Scout, chosen: &[String], named: &[String]) -> Result<Served> {
    let (listing, models) = if chosen.is_empty() {
        let listing = scout.list().await?;
        let models = listing.suggested(named);
        (listing, models)
    } else {
        (Listing::default(), chosen.into())
    };
    match &listing.failure {
        Some(reason) if models.is_empty() => {
            bail!("the relay gives no list of models, so name one with --model. {reason}")
        }
        _ if models.is_empty() => {
            bail!("no listed model seems fit for coding; name one with --model")
        }
        _ if listing.models.is_empty() => {}
        _ => tell(&format!(
            "The relay lists {}.",
            count(listing.models.len(), "model")
        )),
    }
    tell(&format!(
        "Finding the APIs of {}, in at most {MOST_REQUESTS} tiny requests.",
        count(models.len(), "model")
    ));
    let mut discovered = probe(scout, &models, &listing).await;
    // A vendor's sample may name a model that it has retired.
    let mut others = listing.suggested(&[]);
    others.retain(|model| !models.contains(model));
    if discovered.served.is_empty() && !others.is_empty() {
        discovered = probe(scout, &others, &listing.after(discovered.requests)).await;
    }
    ensure!(
        !discovered.served.is_empty(),
        "no API served these models, so nothing was added; choose others with --model"
    );
    Ok(discovered.served)
}

async fn probe(scout: &Scout, models: &[String], listing: &Listing) -> Discovered {
    let discovered = scout.probe(models, listing).await;
    for line in discovered.lines() {
        tell(&visible(&format!("  {line}")));
    }
    discovered
}
