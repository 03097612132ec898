//! Values as a column has them.

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored records have only string keys")
}

/// The variant of an enum that a column names.
pub(super) fn variant<T: DeserializeOwned>(name: String) -> serde_json::Result<T> {
    serde_json::from_value(name.into())
}
