//! As much of an MCP server as an agent needs to call a step's tools. The session answers the calls, in its own time.

use serde_json::{Value, json};

use super::served::Served;
use crate::tools::ToolOutput;

pub const SERVER: &str = "ultra";
pub const CALL: &str = "tools/call";
const NO_SUCH_METHOD: i64 = -32601;

/// For any request but a call.
pub fn answer(request: &Value, tools: &Served) -> Value {
    let result = match request["method"].as_str() {
        Some("initialize") => json!({
            "protocolVersion": request["params"]["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": SERVER, "version": env!("CARGO_PKG_VERSION")},
        }),
        Some("tools/list") => json!({"tools": tools.declarations().collect::<Value>()}),
        Some("ping") => json!({}),
        _ => return unknown(&request["id"]),
    };
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}

pub fn unknown(id: &Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": NO_SUCH_METHOD, "message": "Method not found"}})
}

pub fn result(id: &Value, ToolOutput { text, image, is_error }: &ToolOutput) -> Value {
    let image = image.iter().map(|it| json!({"type": "image", "data": it.base64, "mimeType": it.media_type}));
    let content: Value = [json!({"type": "text", "text": text})].into_iter().chain(image).collect();
    json!({"jsonrpc": "2.0", "id": id, "result": {"content": content, "isError": is_error}})
}
