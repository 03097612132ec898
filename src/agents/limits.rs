//! What a session is held to, whichever back end runs it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::pacing::Throttle;
use super::validation::Schema;
use crate::models::provider::batch;
use crate::plan::{PhaseId, Plan, Route};
use crate::project::{Price, RunOptions, Settings, Verification};

/// What the steps of one phase are held to.
pub struct SessionLimits {
    pub model: String,
    /// The schema of the result. It says that it is of an object.
    pub schema: Arc<Value>,
    pub validator: Option<Arc<Schema>>,
    pub(super) throttle: Arc<Throttle>,
    pub price: Option<Price>,
    pub verification: Verification,
    pub is_batched: bool,
    pub has_fallback: bool,
    pub allowance_wait: Duration,
    pub max_turns: u32,
    pub max_reminders: u32,
    pub request_retries: u32,
}

impl SessionLimits {
    pub fn of_each(
        routes: &IndexSet<(PhaseId, Route)>,
        plan: &Plan,
        options: &RunOptions,
        settings: &Settings,
    ) -> Result<Vec<Self>> {
        let compile = |schema: &Value| Ok((Arc::new(of_object(schema)), Arc::new(Schema::new(schema)?)));
        let schemas: Vec<_> = plan.schemas.iter().map(compile).collect::<Result<_>>()?;
        let any_object = Arc::new(json!({"type": "object"}));
        let mut throttles: HashMap<String, Arc<Throttle>> = HashMap::new();
        let limits = |(phase, route): &(PhaseId, Route)| {
            let (schema, validator) = plan[*phase].step.schema.map(|index| schemas[index].clone()).unzip();
            Self {
                model: route.model.clone(),
                schema: schema.unwrap_or_else(|| any_object.clone()),
                validator,
                throttle: throttles
                    .entry(route.model.clone())
                    .or_insert_with(|| Arc::new(Throttle::new(&route.model)))
                    .clone(),
                price: options.prices.0.get(&route.model).copied(),
                verification: options.verification(&plan[*phase].id),
                is_batched: batch::takes(options, &plan[*phase], route),
                has_fallback: options.fallback(*phase, route).is_some(),
                allowance_wait: options.allowance_wait(),
                max_turns: settings.max_turns,
                max_reminders: settings.max_reminders,
                request_retries: settings.request_retries,
            }
        };
        Ok(routes.iter().map(limits).collect())
    }
}

/// Providers want a tool's schema to say outright that it is of an object.
fn of_object(schema: &Value) -> Value {
    let mut keywords = schema.as_object().cloned().unwrap_or_default();
    keywords.insert("type".to_owned(), "object".into());
    keywords.into()
}
