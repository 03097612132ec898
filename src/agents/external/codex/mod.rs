//! Codex, through its app server. A step's tools are that server's dynamic tools.

mod session;

use anyhow::{Result, bail};
use futures::future::BoxFuture;
use serde_json::json;

use self::session::CodexSession;
use super::agent::{About, Account, Agent, Session, Setup, text};
use super::process::{Program, set_among};

pub struct Codex;

impl Agent for Codex {
    fn about(&self) -> About {
        About { title: "Codex", vendor: Some("openai"), mebibytes: 250, takes_thinking_level: true }
    }

    fn account<'a>(&'a self, program: &'a Program, model: Option<&'a str>) -> BoxFuture<'a, Result<Account>> {
        Box::pin(async move {
            let setup = Setup::for_probe(model);
            let (mut session, said) = CodexSession::start(program, &[], &setup).await?;
            let signed_in = session.call("account/read", json!({})).await?;
            Box::new(session).end().await;
            let (account, provider) = (&signed_in["account"], text(&said.thread["modelProvider"]));
            let key = said.config["model_providers"][provider]["env_key"].as_str();
            let payer = match (text(&account["type"]), key) {
                (_, Some(key)) => format!("the key in {key}, as its provider `{provider}` says"),
                ("chatgpt", _) => format!("your ChatGPT plan ({})", text(&account["planType"])),
                ("apiKey", _) => "the API key that it is signed in with".to_owned(),
                ("", _) if signed_in["requiresOpenaiAuth"] == true => bail!("Codex isn't signed in; run `codex login`"),
                _ => format!("its provider `{provider}`"),
            };
            Ok(Account {
                version: text(&said.thread["thread"]["cliVersion"]).to_owned(),
                model: Some(format!("openai/{}", text(&said.thread["model"]))),
                is_subscription: key.is_none() && account["type"] == "chatgpt",
                variables: set_among(key.as_slice()),
                payer,
                ..Account::default()
            })
        })
    }

    fn start<'a>(
        &'a self,
        program: &'a Program,
        account: &'a Account,
        setup: &'a Setup,
    ) -> BoxFuture<'a, Result<Box<dyn Session>>> {
        Box::pin(async move { Ok(Box::new(CodexSession::start(program, &account.variables, setup).await?.0) as _) })
    }
}
