//! How many tokens a model reads at most, as far as that is known without a request.

use super::{catalog, provider};
use crate::plan::Route;

pub fn context_tokens(route: &Route) -> Option<u64> {
    match route.provider() {
        #[cfg(feature = "local")]
        catalog::LOCAL => super::local::context_tokens(route.name()),
        "ollama" => Some(provider::ollama_context()),
        _ => catalog::find(&route.model).map(|listed| listed.context),
    }
}
