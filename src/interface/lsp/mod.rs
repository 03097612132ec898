//! The editor server. Each change analyses the whole text again, and each request reads that analysis.

mod complete;
mod diagnostics;
mod document;
mod navigate;
mod symbol;

use std::collections::HashMap;

use anyhow::{Context, Result};
use gen_lsp_types::{
    CodeActionParams, DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams, RenameParams,
    TextDocumentContentChangeEvent, TextDocumentPositionParams, Uri,
};
use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value, from_value, json};

use self::document::Document;
use super::view::terminal;

/// Serves one client on standard input and output, until it leaves.
pub fn serve() -> Result<()> {
    let (connection, threads) = Connection::stdio();
    let (id, _) = connection.initialize_start()?;
    let about = json!({"name": "ultra", "version": env!("CARGO_PKG_VERSION")});
    connection.initialize_finish(id, json!({"capabilities": capabilities(), "serverInfo": about}))?;
    let mut server = Server::default();
    for message in &connection.receiver {
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => break,
            Message::Request(request) => connection.sender.send(server.answer(request).into())?,
            Message::Notification(notification) => {
                let heard = server.hear(notification).inspect_err(|error| terminal::warn(&format!("{error:#}")));
                for reply in heard.unwrap_or_default() {
                    connection.sender.send(reply.into())?;
                }
            }
            Message::Response(_) => {}
        }
    }
    drop(connection);
    Ok(threads.join()?)
}

fn capabilities() -> Value {
    const WHOLE_TEXT: u8 = 1;
    json!({
        "textDocumentSync": {"openClose": true, "change": WHOLE_TEXT},
        "completionProvider": {"triggerCharacters": ["{", ".", "|", " ", "\""]},
        "hoverProvider": true,
        "definitionProvider": true,
        "renameProvider": {"prepareProvider": true},
        "codeActionProvider": {"codeActionKinds": ["quickfix"]},
    })
}

#[derive(Default)]
struct Server {
    documents: HashMap<Uri, Document>,
}

impl Server {
    fn hear(&mut self, Notification { method, params }: Notification) -> Result<Vec<Notification>> {
        let (uri, text, version) = match method.as_str() {
            "textDocument/didOpen" => {
                let opened = from_value::<DidOpenTextDocumentParams>(params)?.text_document;
                (opened.uri, opened.text, opened.version)
            }
            "textDocument/didChange" => {
                let DidChangeTextDocumentParams { text_document, mut content_changes } = from_value(params)?;
                let Some(TextDocumentContentChangeEvent::TextDocumentContentChangeWholeDocument(whole)) =
                    content_changes.pop()
                else {
                    anyhow::bail!("a change must hold the whole text");
                };
                (text_document.text_document_identifier.uri, whole.text, text_document.version)
            }
            "textDocument/didClose" => {
                let uri = from_value::<DidCloseTextDocumentParams>(params)?.text_document.uri;
                self.documents.remove(&uri);
                return Ok(vec![publish(json!({"uri": uri, "diagnostics": []}))]);
            }
            _ => return Ok(Vec::new()),
        };
        let before = self.documents.remove(&uri);
        let document = Document::new(uri.clone(), text, before.as_ref());
        let mut replies =
            vec![publish(json!({"uri": uri, "version": version, "diagnostics": diagnostics::all(&document)}))];
        if before.is_none_or(|before| before.broken_settings != document.broken_settings) {
            const WARNING: u8 = 2;
            let show =
                |message| Notification::new("window/showMessage".into(), json!({"type": WARNING, "message": message}));
            replies.extend(document.broken_settings.as_ref().map(show));
        }
        self.documents.insert(uri, document);
        Ok(replies)
    }

    fn answer(&self, Request { id, method, params }: Request) -> Response {
        let answer = match method.as_str() {
            "textDocument/completion" => self.at(params, |document, offset| json!(complete::at(document, offset))),
            "textDocument/hover" => self.at(params, |document, offset| json!(navigate::hover(document, offset))),
            "textDocument/definition" => {
                self.at(params, |document, offset| json!(navigate::definition(document, offset)))
            }
            "textDocument/prepareRename" => {
                self.at(params, |document, offset| json!(navigate::renamable(document, offset)))
            }
            "textDocument/rename" => self.rename(params),
            "textDocument/codeAction" => self.quick_fixes(params),
            _ => return Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("`{method}` isn't supported")),
        };
        match answer {
            Ok(result) => Response::new_ok(id, result),
            Err(error) => Response::new_err(id, ErrorCode::RequestFailed as i32, format!("{error:#}")),
        }
    }

    fn at(&self, params: Value, answer: impl FnOnce(&Document, usize) -> Value) -> Result<Value> {
        let (document, offset) = self.locate(&from_value(params)?)?;
        Ok(answer(document, offset))
    }

    fn rename(&self, params: Value) -> Result<Value> {
        let params: RenameParams = from_value(params)?;
        let (document, offset) = self.locate(&params.text_document_position_params)?;
        Ok(json!(navigate::rename(document, offset, &params.new_name)?))
    }

    fn quick_fixes(&self, params: Value) -> Result<Value> {
        let params: CodeActionParams = from_value(params)?;
        Ok(json!(diagnostics::quick_fixes(self.document(&params.text_document.uri)?, params.range)))
    }

    fn locate(&self, place: &TextDocumentPositionParams) -> Result<(&Document, usize)> {
        self.document(&place.text_document.uri).map(|document| (document, document.offset(place.position)))
    }

    fn document(&self, uri: &Uri) -> Result<&Document> {
        self.documents.get(uri).context("that document isn't open")
    }
}

fn publish(params: Value) -> Notification {
    Notification::new("textDocument/publishDiagnostics".to_owned(), params)
}
