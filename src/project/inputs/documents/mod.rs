//! Text, PDF, DOCX and images, as what a model gets of each.

pub mod chunks;
mod document;
pub mod docx;
pub mod folder;
mod layout;
mod pdf;
mod pdf_page;

pub use document::Document;
