//! What a call of a tool gives.

use super::image::Image;

#[derive(Clone, Debug)]
pub struct ToolOutput {
    pub text: String,
    pub image: Option<Image>,
    pub is_error: bool,
}

impl ToolOutput {
    pub fn error(text: String) -> Self {
        Self { text, image: None, is_error: true }
    }
}

impl From<String> for ToolOutput {
    fn from(text: String) -> Self {
        Self { text, image: None, is_error: false }
    }
}
