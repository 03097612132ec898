//! Claude Code, in its streaming print mode. MCP goes over the same two pipes.

mod session;

use anyhow::{Result, bail};
use futures::future::BoxFuture;
use serde_json::Value;

use self::session::ClaudeSession;
use super::agent::{About, Account, Agent, Session, Setup, elements, text};
use super::process::{Program, set_among};

const LOGIN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
/// Either beats a login, in silence.
const KEYS: [&str; 2] = ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const HEADERS: &str = "ANTHROPIC_CUSTOM_HEADERS";

pub struct Claude;

impl Agent for Claude {
    fn about(&self) -> About {
        About { title: "Claude Code", vendor: Some("anthropic"), mebibytes: 200, takes_thinking_level: true }
    }

    fn account<'a>(&'a self, program: &'a Program, model: Option<&'a str>) -> BoxFuture<'a, Result<Account>> {
        Box::pin(async move {
            let keys = set_among(&KEYS);
            if !program.prefers_key
                && let Some(mut account) = ask(program, model, &[]).await?
            {
                account.payer.extend(keys.first().map(|key| format!(", and not by {key}")));
                return Ok(account);
            }
            match ask(program, model, &keys).await? {
                Some(account) => Ok(account),
                None => bail!("Claude Code isn't signed in; start `claude` and type `/login`"),
            }
        })
    }

    fn start<'a>(
        &'a self,
        program: &'a Program,
        account: &'a Account,
        setup: &'a Setup,
    ) -> BoxFuture<'a, Result<Box<dyn Session>>> {
        Box::pin(async move { Ok(Box::new(ClaudeSession::start(program, &account.variables, setup).await?.0) as _) })
    }
}

/// Gives `None` if it has no way to sign in, with these keys.
async fn ask(program: &Program, model: Option<&str>, keys: &[String]) -> Result<Option<Account>> {
    let variables = [&[LOGIN, HEADERS].map(str::to_owned), keys].concat();
    let setup = Setup::for_probe(model);
    let (mut session, said) = ClaudeSession::start(program, &variables, &setup).await?;
    let applied = session.control("get_settings").await;
    Box::new(session).end().await;
    let field = |name: &str| Some(text(&said["account"][name])).filter(|it| !["", "none", "firstParty"].contains(it));
    let (payer, is_subscription) =
        match (field("apiProvider"), field("apiKeySource"), field("tokenSource"), field("subscriptionType")) {
            (Some(cloud), ..) => (format!("your {cloud} account"), false),
            (_, Some(key), ..) | (_, _, Some(key @ ("ANTHROPIC_AUTH_TOKEN" | "apiKeyHelper")), _) => {
                (format!("the API key from {key}"), false)
            }
            (.., Some(plan)) => (format!("your {plan} subscription"), true),
            (_, _, Some(source), _) => (format!("your subscription ({source})"), true),
            _ => return Ok(None),
        };
    let listed = elements(&said["models"]).iter().find(|it| it["value"] == model.unwrap_or("default"));
    let chosen = applied.as_ref().ok().and_then(|it| it["applied"]["model"].as_str());
    let real = chosen.or(listed.map(|it: &Value| text(&it["resolvedModel"]))).or(model);
    Ok(Some(Account {
        version: text(&said["claude_code_version"]).to_owned(),
        model: real.map(|real| format!("anthropic/{}", real.trim_end_matches("[1m]"))),
        uses_key: !is_subscription && !program.prefers_key && KEYS.iter().any(|key| payer.contains(key)),
        estimates_tokens: false,
        payer,
        is_subscription,
        variables,
    }))
}
