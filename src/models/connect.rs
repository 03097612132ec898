//! Makes the [`Model`] of a route.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;

use super::model::{Model, ModelSetup};
use super::preparation::OnPreparation;
use super::provider::{Endpoint, Provider, Remote};
use crate::plan::Route;
use crate::project::{Folders, Settings};

/// Shares the connections to each provider, and one copy of each embedded model, among the phases of a run.
pub struct Connector<'a> {
    settings: &'a Settings,
    endpoints: HashMap<String, Endpoint>,
    #[cfg(feature = "local")]
    embedded: super::local::LoadedModels,
}

pub enum Connected {
    Remote(Arc<Remote>),
    #[cfg_attr(not(feature = "local"), expect(dead_code))]
    Embedded(Box<dyn Model>),
}

impl<'a> Connector<'a> {
    #[cfg_attr(not(feature = "local"), expect(unused_variables))]
    pub fn new(settings: &'a Settings, folders: &Folders, on_preparation: OnPreparation) -> Self {
        Self {
            settings,
            endpoints: HashMap::new(),
            #[cfg(feature = "local")]
            embedded: super::local::LoadedModels::new(folders.models(), on_preparation),
        }
    }

    pub async fn connect(&mut self, route: &Route, setup: ModelSetup) -> Result<Connected> {
        let Some(provider) = Provider::of(route)? else {
            #[cfg(feature = "local")]
            return self.embedded.open(route.name(), setup).await.map(Connected::Embedded);
            #[cfg(not(feature = "local"))]
            anyhow::bail!("this build has no embedded model; build Ultra with its `local` feature");
        };
        if !self.endpoints.contains_key(route.provider()) {
            self.endpoints.insert(route.provider().to_owned(), provider.endpoint(self.settings)?);
        }
        let endpoint = self.endpoints[route.provider()].clone();
        Ok(Connected::Remote(Arc::new(Remote::new(endpoint, provider.dialect, route, setup, self.settings))))
    }
}

impl Connected {
    pub fn model(&self) -> &dyn Model {
        match self {
            Self::Remote(remote) => &**remote,
            Self::Embedded(model) => &**model,
        }
    }
}
