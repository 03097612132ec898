//! A short hash that names a text.

use sha2::{Digest, Sha256};

pub fn hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
