//! The URLs that the app serves: routes, channels and pages.

use super::checker::Checker;
use crate::app::graph::Node;
use crate::app::model::{Action, variables};
use crate::text::Code;

const OF_THE_HOST: [&str; 3] = ["healthz", "tasks", "static"];

impl<'g> Checker<'g> {
    pub(super) fn routes(&mut self) {
        let mut served: Vec<(&str, Node)> = Vec::new();
        for operation in self.graph.every("hydra:Operation") {
            self.mappings(operation);
            if let Some(action) = operation.action() {
                self.route(operation, action);
                served.push((if action == Action::Read { "GET" } else { "POST" }, operation));
            }
        }
        for channel in self.graph.every("comm:Channel") {
            self.mappings(channel);
            if channel.is_exposed() && channel.template().exists() {
                self.channel(channel);
                served.push(("GET", channel));
            }
        }
        self.distinct(
            "name",
            served.iter().map(|(_, node)| (node.local().trim_end_matches("_op").replace('-', "_"), *node)),
        );
        served.iter().for_each(|(_, node)| self.plain_name(*node));
        let pages = self.graph.every("ifml:ViewContainer").into_iter().filter(|page| page.is_served());
        let paths = served.into_iter().map(|(method, node)| (method, node, node.template()));
        let paths: Vec<_> =
            paths.chain(pages.map(|page| ("GET", page, page.one("ifml:path")))).filter(|it| it.2.exists()).collect();
        paths.iter().for_each(|(.., path)| self.path(*path));
        let pattern = |path: Node<'g>| {
            path.text().split('/').map(|it| if it.starts_with('{') { "{}" } else { it }).collect::<Vec<_>>()
        };
        self.distinct(
            "method and path",
            paths.iter().map(|&(method, node, path)| ((method, pattern(path)), node.at(path.span))),
        );
        self.keys();
    }

    fn path(&mut self, path: Node<'g>) {
        let is_word = |text: &str| {
            text.starts_with(|it: char| it.is_ascii_alphabetic())
                && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        let is_plain = |text: &str| {
            text.chars().all(|it| it.is_ascii_alphanumeric() || "._~-".contains(it)) && !["", ".", ".."].contains(&text)
        };
        let is_segment =
            |text: &str| text.strip_prefix('{').and_then(|it| it.strip_suffix('}')).map_or(is_plain(text), is_word);
        let names = variables(path.text());
        let message = match path.text().strip_prefix('/') {
            Some("") => return,
            Some(rest)
                if OF_THE_HOST.contains(&rest) || ["static/", "ultra/"].iter().any(|it| rest.starts_with(it)) =>
            {
                format!("{path} is the host's own")
            }
            _ if (1..names.len()).any(|at| names[..at].contains(&names[at])) => format!("{path} has a variable twice"),
            Some(rest) if rest.split('/').all(is_segment) => return,
            _ => format!(
                "{path} must start with `/`, and each part must be a `{{name}}` or have only letters, digits and `._~-`"
            ),
        };
        self.error(Code::Unsupported, path, message);
    }

    fn mappings(&mut self, node: Node<'g>) {
        let (template, mapped) = (node.template(), node.mappings());
        for variable in
            variables(template.text()).into_iter().filter(|variable| mapped.iter().all(|it| it.0 != *variable))
        {
            self.error(
                Code::MissingEdge,
                template,
                format!("the path of {node} has no `hydra:mapping` for `{variable}`"),
            );
        }
        for variable in node.one("comm:path").all("hydra:mapping").into_iter().flat_map(|it| it.all("hydra:variable")) {
            if template.exists() && !variables(template.text()).contains(&variable.text()) {
                self.broken(variable, format!("the path {template} has no variable {variable}"));
            }
        }
    }

    fn route(&mut self, operation: Node<'g>, action: Action<'g>) {
        self.need(operation, "comm:path");
        let (method, media) = (self.need(operation, "hydra:method"), operation.one("comm:requestMediaType"));
        let shape = match action {
            Action::Read => self.need(operation, "seam:returnsShape"),
            Action::Send => self.message_route(operation),
            _ => self.need(operation, "seam:acceptsShape"),
        };
        if action != Action::Read && method.exists() && method.text() != "POST" {
            self.error(
                Code::Unsupported,
                method,
                format!("{operation} takes a form or a message, so its method must be `POST`"),
            );
        }
        if operation.subject("seam:submitsTo").exists() && media.text() == "application/json" {
            self.broken(media, format!("a form submits to {operation}, and sends no JSON"))
                .help("without this fact, it takes both");
        }
        let is_key = |variable: &str| {
            self.graph.every("proc:Process").iter().any(|it| it.one("proc:correlationKey").label() == variable)
        };
        for (variable, property) in operation.mappings().into_iter().filter(|it| it.1.exists() && shape.has_facts()) {
            match shape.field_at(property) {
                Some(field) if field.datatype() != "string" => {
                    self.report.add(
                        Code::TypeClash,
                        property.span,
                        format!("`{variable}` is a string, and `{}` of {shape} isn't", field.name),
                    );
                }
                None if !is_key(variable) => {
                    self.report.add(
                        Code::BrokenBinding,
                        property.span,
                        format!("{shape} has no field at {property}, and `{variable}` is no process's key"),
                    );
                }
                _ => {}
            }
        }
        let is_plain =
            action == Action::Send && !operation.has("seam:mediaKind") && !operation.has("seam:rendersComponent");
        if !operation.one("seam:mediaKind").is("seam:Data") && !is_plain {
            let (view, returns) = (self.need(operation, "seam:rendersComponent"), operation.one("seam:returnsShape"));
            let shown = view.one("seam:reads");
            if shown.has_facts() && returns.or(shape).has_facts() && shown != returns.or(shape) {
                self.error(
                    Code::TypeClash,
                    view,
                    format!("{view} shows {shown}, and {operation} returns {}", returns.or(shape)),
                );
            }
        }
        if let Some(&second) = operation.subjects("seam:submitsTo").get(1) {
            self.broken(second, format!("another event submits to {operation}, and a route does one thing"));
        }
    }

    /// Gives the message's shape, which may be absent.
    fn message_route(&mut self, operation: Node<'g>) -> Node<'g> {
        let (template, accepts, event) =
            (operation.template(), operation.one("seam:acceptsShape"), operation.subject("seam:submitsTo"));
        if template.exists() && variables(template.text()).len() != 1 {
            self.error(
                Code::Unsupported,
                template,
                "a message's path has exactly one variable, the instance's key".to_owned(),
            );
        }
        if event.has("seam:triggers") || event.subject("ifml:hasEvent").subject("seam:completedOn").exists() {
            self.broken(
                event,
                format!("{operation} sends a message, so {event} can't also start a process or complete a task"),
            );
        }
        for channel in operation.all("seam:publishesTo").into_iter().filter(|channel| channel.has_facts()) {
            if channel.one("seam:acceptsShape") != accepts {
                self.error(
                    Code::TypeClash,
                    channel,
                    format!("{operation} and {channel} must have the same `seam:acceptsShape`"),
                );
            }
            if channel.subjects("seam:subscribesTo").iter().all(|it| it.is_a("ifml:List") || it.is_a("ifml:Details")) {
                self.error(
                    Code::NoEffect,
                    channel,
                    format!("no element of a process has `seam:subscribesTo` {channel}"),
                );
            }
        }
        accepts
    }

    fn channel(&mut self, channel: Node<'g>) {
        let (template, name) = (channel.template(), channel.one("comm:eventName"));
        if variables(template.text()).len() != 1 {
            self.error(
                Code::Unsupported,
                template,
                "a channel's path has exactly one variable, the instance's key".to_owned(),
            );
        }
        let is_taken = ["done", "failed", "waiting", "reset", "progress", "error", "open"].contains(&name.text());
        if is_taken || !name.text().chars().all(|it| it.is_ascii_alphanumeric() || "_-.".contains(it)) {
            self.error(
                Code::Unsupported,
                name,
                format!("{name} can't name an event; it is the host's own, or has other signs than `_-.`"),
            );
        }
    }

    /// An instance's key fills one property, wherever a path has it.
    fn keys(&mut self) {
        for key in self.graph.every("proc:Process").into_iter().flat_map(|it| it.all("proc:correlationKey")) {
            let mappings = self.graph.every("hydra:IriTemplateMapping").into_iter();
            let of_key = mappings.filter(|mapping| mapping.one("hydra:variable").text() == key.label());
            let properties: Vec<Node> = of_key.flat_map(|mapping| mapping.all("hydra:property")).collect();
            for other in properties.iter().filter(|property| **property != properties[0]) {
                self.broken(*other, format!("elsewhere, the key `{}` stands for {}", key.label(), properties[0]))
                    .related(properties[0].span, "here");
            }
        }
    }
}
