//! More ways for the scripted server to answer.

use std::time::Duration;

use serde_json::{Value, json};

use super::server::{Ending, Reply};

impl Reply {
    pub fn say(text: &str) -> Self {
        Self::chat([json!({"role": "assistant", "content": text})], "stop")
    }

    /// An error that may be tried again at once.
    pub fn error(status: u16, error: Value) -> Self {
        let headers = "content-type: application/json\r\nretry-after: 0\r\n".into();
        Self { status, headers, body: json!({"error": error}).to_string(), ..Self::default() }
    }

    pub fn status(status: u16) -> Self {
        Self::error(status, json!({"message": "scripted failure"}))
    }

    pub fn retry_after(self, seconds: &str) -> Self {
        Self { headers: self.headers.replace("retry-after: 0", &format!("retry-after: {seconds}")), ..self }
    }

    pub fn until(self, agent: &str) -> Self {
        Self { until: Some(agent.to_owned()), ..self }
    }

    /// Holds the reply until this many requests have been under way at once.
    pub fn until_peak(self, peak: usize) -> Self {
        Self { peak, ..self }
    }

    /// Leaves time for anything that would wrongly start meanwhile.
    pub fn slowly(self) -> Self {
        Self { delay: Duration::from_millis(250), ..self }
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}
