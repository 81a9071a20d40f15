//! A relay's words stay words, in the terminal, Markdown, XML and the shell.

use pulldown_cmark::{Event, Options, Parser};
use relaygrid::testing::model::Run;
use relaygrid::testing::report::{Format, render};
use serde_json::json;

use crate::secrets::everything;
use crate::support::*;

pub const NASTY: &str = "a|b\n\n# H\n````\n<img src=x>[l](http://127.0.0.1/) `c` ]]></failure> \x1b[2J\u{9b}\u{202e}\0 '; touch pwned; $(touch pwned) '";

/// Puts the text in an error, an id and arguments, and has it replayed in the second turn.
async fn run_saying(text: &'static str) -> (Run, Mock) {
    let mock = Mock::new(move |seen, stream| {
        let call = json!({"id": text, "type": "function", "function": {"name": "get_weather", "arguments": BEIJING}});
        if seen.body["messages"].as_array().unwrap().len() > 1 {
            reply(
                stream,
                400,
                "",
                json!({"error": {"message": text}}).to_string(),
            )
        } else if seen.body["stream"] == true {
            reply(
                stream,
                200,
                "",
                streamed_call(0, &format!("{{}}{}", json!({"city": text})))
                    + &format!(": {}\n\n", text.replace('\n', "\n: ")),
            )
        } else {
            reply(
                stream,
                200,
                "",
                json!({"choices": [{"message": {"content": text, "tool_calls": [call]}}]})
                    .to_string(),
            )
        }
    });
    let name = json!(text).to_string();
    let config =
        provider("NAME", &mock.url, "api_key = \"sk-0123456789abcdef\"").replace("\"NAME\"", &name);
    (run(&config, &["round-trip", "fragments"]).await, mock)
}

fn structure(markdown: &str) -> Vec<String> {
    let events = Parser::new_ext(markdown, Options::all() - Options::ENABLE_SMART_PUNCTUATION);
    let shapes = events.filter_map(|event| match event {
        Event::Text(_) => None,
        Event::Code(_) => Some("code".into()),
        other => Some(format!("{other:?}")),
    });
    shapes.collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn markdown_has_the_same_structure_whatever_the_relay_says() {
    let ((nasty, _), (tame, _)) = (run_saying(NASTY).await, run_saying("a tame: text").await);
    assert_eq!(
        structure(&render(&nasty, Format::Markdown)),
        structure(&render(&tame, Format::Markdown))
    );
    let report = |run: &Run| structure(&bug_report(run, 0, 0).unwrap());
    assert_eq!(report(&nasty), report(&tame));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_report_holds_a_control_character_and_the_xml_parses() {
    let (run, _) = run_saying(NASTY).await;
    let text = everything(&run);
    assert!(
        !text.contains(['\x1b', '\u{9b}', '\u{202e}', '\0'])
            && text.contains("\\x1b[2J\\u{9b}\\u{202e}")
    );
    let xml = render(&run, Format::Junit);
    let xml = roxmltree::Document::parse(&xml).unwrap();
    let failures: Vec<_> = xml
        .descendants()
        .filter(|node| node.has_tag_name("failure"))
        .collect();
    assert_eq!(failures.len(), 2);
    assert!(failures[0].text().unwrap().contains("]]></failure>"));
}

#[cfg(unix)]
#[tokio::test(flavor = "multi_thread")]
async fn the_curl_command_sends_the_same_request_and_does_nothing_else() {
    let (run, mock) = run_saying(NASTY).await;
    let attempt = &run.rows[0].cells[0].attempts[0];
    let report = bug_report(&run, 0, 0).unwrap();
    let mut events = Parser::new(&report)
        .skip_while(|event| !format!("{event:?}").contains("Fenced(Borrowed(\"sh\"))"));
    let Some(Event::Text(command)) = events.nth(1) else {
        panic!("no command in {report}")
    };

    let mut home = Home::new();
    home.variables
        .push(("RELAY_KEY", "from-the-variable".into()));
    assert!(
        home.command("sh")
            .args(["-c", &command])
            .output()
            .unwrap()
            .status
            .success()
    );
    let replayed = mock.seen().pop().unwrap();
    let refused = attempt
        .exchanges
        .iter()
        .filter(|exchange| exchange.status == Some(400));
    let smallest = refused
        .filter_map(|exchange| exchange.request.body.clone())
        .min_by_key(String::len);
    assert_eq!(Some(replayed.body.to_string()), smallest);
    assert!(
        replayed
            .head
            .contains("authorization: Bearer from-the-variable\r\n")
            && !home.path("pwned").exists()
    );
}
