//! The MCP server that a launched client is given, with one tool, over Streamable HTTP.

use std::sync::Arc;

use hyper::{Method, Response, StatusCode};
use serde_json::{Value, json};

use crate::checks::AgentTask;
use crate::model::Tool;
use crate::proxy::{Body, json_response, whole};

const REVISION: &str = "2025-06-18";

pub struct ToolServer {
    tool: Tool,
    result: Arc<dyn Fn(&str) -> String + Send + Sync>,
}

impl ToolServer {
    pub fn new(task: &AgentTask) -> Self {
        Self {
            tool: task.tool.clone(),
            result: task.result.clone(),
        }
    }

    pub fn respond(&self, method: &Method, body: &[u8]) -> Response<Body> {
        let request: Value = serde_json::from_slice(body).unwrap_or_default();
        let Some(id) = request.get("id") else {
            let mut response = Response::new(whole(""));
            *response.status_mut() = match *method {
                Method::POST => StatusCode::ACCEPTED,
                _ => StatusCode::METHOD_NOT_ALLOWED,
            };
            return response;
        };
        let answer = match self.result_of(&request) {
            Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
            None => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}})
            }
        };
        json_response(StatusCode::OK, &answer)
    }

    fn result_of(&self, request: &Value) -> Option<Value> {
        let Tool {
            name,
            description,
            schema,
            ..
        } = &self.tool;
        Some(match request["method"].as_str()? {
            "initialize" => {
                let server = json!({"name": "relaygrid", "version": env!("CARGO_PKG_VERSION")});
                json!({"protocolVersion": REVISION, "capabilities": {"tools": {}}, "serverInfo": server})
            }
            "ping" => json!({}),
            "tools/list" => {
                json!({"tools": [{"name": name, "description": description, "inputSchema": schema}]})
            }
            "tools/call" => {
                let text = (self.result)(&request["params"]["arguments"].to_string());
                json!({"content": [{"type": "text", "text": text}]})
            }
            _ => return None,
        })
    }
}
