//! The operations that tasks invoke, and what implements them.

use url::Url;

use super::checker::Checker;
use super::vocabulary::IMPLEMENTATIONS;
use crate::app::feel::Kind;
use crate::app::graph::Node;
use crate::app::model::{Action, app_container};
use crate::plan::is_concrete_model;
use crate::text::{Code, words};

impl<'g> Checker<'g> {
    pub(super) fn calls(&mut self) {
        for operation in self.graph.every("hydra:Operation") {
            let (implementation, tasks) = (operation.one("seam:implementedBy"), operation.subjects("seam:invokes"));
            let kinds: Vec<&str> = IMPLEMENTATIONS.split(' ').filter(|kind| implementation.is_a(kind)).collect();
            match kinds[..] {
                [] => {}
                ["ultra:Workflow"] => self.workflow(operation, implementation),
                ["comm:LLMCompletion"] => self.completion(operation, implementation),
                ["comm:HTTPEndpoint"] => self.endpoint(operation, implementation),
                ["comm:PythonHandler"] => self.handler(implementation.one("comm:handler")),
                _ => {
                    _ = self.broken(
                        implementation,
                        format!("{implementation} can't be {}", words::list(kinds.clone(), "and")),
                    )
                }
            }
            let is_run = matches!(kinds[..], ["ultra:Workflow" | "comm:LLMCompletion"]);
            for status in operation.all("hydra:possibleStatus") {
                self.status(status, is_run);
            }
            let is_elsewhere = operation.subjects("seam:exposes").iter().any(|it| *it != app_container(self.graph));
            if !tasks.is_empty() && is_elsewhere {
                self.need(operation, "seam:implementedBy");
            } else if tasks.is_empty() && operation.action().is_none() && !operation.subject("seam:submitsTo").exists()
            {
                self.error(Code::NoEffect, operation, format!("no task invokes {operation}, and it has no route"));
            }
            if operation.has("seam:publishesTo") && operation.action() != Some(Action::Send) {
                let message = format!(
                    "only a route sends a message, so {operation} must be an exposed POST that nothing implements"
                );
                self.broken(operation.one("seam:publishesTo"), message);
            }
            let sends = |task: &Node| task.is_a("proc:SendTask") || task.is_a("proc:MessageThrowEvent");
            for channel in
                tasks.iter().filter(|task| !is_run && !sends(task)).flat_map(|task| task.all("seam:publishesTo"))
            {
                self.error(
                    Code::NoEffect,
                    channel,
                    "only a workflow or a completion has anything to stream".to_owned(),
                );
            }
        }
        self.policies();
    }

    fn status(&mut self, status: Node<'g>, is_of_run: bool) {
        let (number, code) = (status.one("hydra:statusCode"), status.one("comm:errorCode"));
        if number.number().is_some_and(|number| !(400.0..600.0).contains(&number)) {
            self.error(Code::TypeClash, number, "an error's status is from 400 to 599".to_owned());
        }
        if is_of_run && code.exists() && !["incomplete", "aborted"].contains(&code.text()) {
            self.broken(
                code,
                format!("a workflow or a completion never raises {code}, only `incomplete` and `aborted`"),
            );
        }
    }

    fn completion(&mut self, operation: Node<'g>, completion: Node<'g>) {
        self.need(operation, "seam:acceptsShape");
        let (reply, model) = (self.need(operation, "seam:returnsShape"), completion.one("ultra:model"));
        if reply.has_facts() && !matches!(reply.fields()[..], [only] if only.kind() == Kind::String) {
            self.error(
                Code::TypeClash,
                reply,
                format!("a completion gives one text, so {reply} must have one field, a string"),
            );
        }
        if model.exists() && !is_concrete_model(model.text()) && !self.context.tiers.contains_key(model.text()) {
            let help = format!("the tiers are {}", words::list(self.context.tiers.keys().map(String::as_str), "and"));
            self.error(Code::UnknownTier, model, format!("{model} is neither a tier nor `PROVIDER/MODEL`")).help(help);
        }
        // Earlier requests and replies are read from what the task has stored.
        for task in operation.subjects("seam:invokes").into_iter().filter(|_| completion.has("ultra:history")) {
            self.need(task, "seam:writes");
        }
    }

    fn endpoint(&mut self, operation: Node<'g>, endpoint: Node<'g>) {
        let (url, accepts) = (endpoint.one("ultra:url"), operation.one("seam:acceptsShape"));
        self.need(operation, "hydra:method");
        if !endpoint.has("ultra:urlVariable") {
            self.need(endpoint, "ultra:url");
        }
        if url.exists() && !Url::parse(url.text()).is_ok_and(|url| ["http", "https"].contains(&url.scheme())) {
            self.error(Code::TypeClash, url, format!("{url} is no HTTP URL"));
        }
        let keys: Vec<&str> =
            self.graph.every("proc:Process").iter().map(|it| it.one("proc:correlationKey").label()).collect();
        for (variable, property) in operation.mappings() {
            if property.exists() && accepts.field_at(property).is_none() && !keys.contains(&variable) {
                self.broken(
                    property,
                    format!("the request of {operation} has no field at {property}, and `{variable}` is no key"),
                );
            }
        }
    }

    fn handler(&mut self, name: Node<'g>) {
        let is_word = |part: &str| {
            part.starts_with(|it: char| !it.is_numeric()) && part.chars().all(|it| it.is_alphanumeric() || it == '_')
        };
        match name.text().rsplit_once('.').filter(|_| name.text().split('.').all(is_word)) {
            Some((module, _)) => {
                let path = format!("handlers/{}", module.replace('.', "/"));
                if ![".py", "/__init__.py"].iter().any(|end| self.folder.join(format!("{path}{end}")).is_file()) {
                    self.broken(name, format!("there is no file {path}.py"));
                }
            }
            None if name.exists() => _ = self.broken(name, format!("{name} isn't `MODULE.FUNCTION`")),
            None => {}
        }
    }

    fn policies(&mut self) {
        for policy in self.graph.every("odrl:Policy") {
            let targets: Vec<Node> =
                policy.all("odrl:permission").iter().flat_map(|it| it.all("odrl:target")).collect();
            let (events, governed): (Vec<Node>, Vec<Node>) =
                policy.subjects("seam:governedBy").into_iter().partition(|it| it.is_a("ifml:Event"));
            for event in events.into_iter().filter(|event| !governed.contains(&event.one("seam:submitsTo"))) {
                let message = format!(
                    "a policy is enforced on the operation that {event} submits to, and that has no `seam:governedBy` {policy}"
                );
                self.error(Code::MissingEdge, event, message);
            }
            for node in governed.iter().filter(|node| !targets.is_empty() && !targets.contains(node)) {
                let message =
                    format!("no permission of {policy} has `odrl:target` {node}, so it would refuse everyone");
                self.error(Code::MissingEdge, *node, message);
            }
            // Whoever wrote the permission believes that the target is guarded.
            for target in targets.iter().filter(|target| target.has_facts() && !governed.contains(target)) {
                self.error(
                    Code::MissingEdge,
                    *target,
                    format!("{target} has no `seam:governedBy` {policy}, so nothing enforces this"),
                );
            }
        }
    }
}
