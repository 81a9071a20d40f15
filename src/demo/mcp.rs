//! A simulated MCP server with three tools, over Streamable HTTP.

use serde_json::{Value, json};

/// None for a notification.
pub fn answer(request: &Value) -> Option<Value> {
    let id = request.get("id")?;
    let text = json!({"type": "string"});
    let result = match request["method"].as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
            "serverInfo": {"name": "simulated-notes", "version": "1"}})
        }
        Some("tools/list") => json!({"tools": [
            {"name": "list", "description": "List the notes.", "inputSchema": {"type": "object", "properties": {}}},
            {"name": "search", "description": "Search the notes.",
                "inputSchema": {"type": "object", "properties": {"pattern": text}, "required": ["pattern"]}},
            {"name": "add", "description": "Add a note.", "inputSchema": {"type": "object",
                "properties": {"note": {"$ref": "#/$defs/Note"}}, "$defs": {"Note": {"type": "object", "properties": {"text": text}}}}},
        ]}),
        _ => {
            return Some(
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}}),
            );
        }
    };
    Some(json!({"jsonrpc": "2.0", "id": id, "result": result}))
}
