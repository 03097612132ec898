//! Any agent that speaks version 1 of the Agent Client Protocol.
//!
//! That has no system prompt, no list of tools and no count of each request's tokens. A [`Preset`] gives the first two in
//! one agent's own way, and tokens are estimated unless it gives those too.

mod bridge;
mod preset;
mod session;

use anyhow::Result;
use futures::future::BoxFuture;

pub use preset::{Custom, Preset, UsageLog};

use self::session::AcpSession;
use super::agent::{About, Account, Agent, Session, Setup};
use super::process::{Program, set_among};

pub struct Acp<P>(pub P);

impl<P: Preset> Agent for Acp<P> {
    fn about(&self) -> About {
        P::ABOUT
    }

    fn account<'a>(&'a self, program: &'a Program, model: Option<&'a str>) -> BoxFuture<'a, Result<Account>> {
        Box::pin(async move {
            let setup = Setup::for_probe(model);
            let variables = set_among(&P::keys(None));
            let (session, version, model) = AcpSession::start::<P>(program, &variables, &setup).await?;
            Box::new(session).end().await;
            let model = model.map(|model| P::ABOUT.vendor.map_or(model.clone(), |vendor| format!("{vendor}/{model}")));
            // The protocol doesn't say which account is used.
            let key = set_among(&P::keys(model.as_deref())).pop();
            let or_key = key.as_ref().map(|key| format!(", or else by the API key in {key}")).unwrap_or_default();
            let payer = format!("the account that it is signed in to{or_key}");
            Ok(Account {
                version,
                model,
                payer,
                is_subscription: false,
                uses_key: key.is_some(),
                variables,
                estimates_tokens: true,
            })
        })
    }

    fn start<'a>(
        &'a self,
        program: &'a Program,
        account: &'a Account,
        setup: &'a Setup,
    ) -> BoxFuture<'a, Result<Box<dyn Session>>> {
        Box::pin(async move { Ok(Box::new(AcpSession::start::<P>(program, &account.variables, setup).await?.0) as _) })
    }
}
