//! Pages, with their forms, lists and flows.

use super::checker::Checker;
use crate::app::graph::Node;
use crate::app::model::variables;
use crate::text::Code;

impl<'g> Checker<'g> {
    pub(super) fn pages(&mut self) {
        let (pages, forms) = (self.graph.every("ifml:ViewContainer"), self.graph.every("ifml:Form"));
        let views = [self.graph.every("ifml:List"), self.graph.every("ifml:Details")].concat();
        let all = [pages.clone(), forms.clone(), views.clone()].concat();
        let items = views.iter().map(|view| (format!("{}_item", view.local()), *view));
        let names = all.iter().map(|node| (node.local().to_owned(), *node)).chain(items);
        self.distinct("file name", names.map(|(name, node)| (name.to_lowercase(), node)));
        all.iter().for_each(|node| self.plain_name(*node));
        self.distinct(
            "`ifml:isDefault`",
            pages.iter().filter(|it| it.one("ifml:isDefault").is_true()).map(|it| ((), *it)),
        );
        pages.into_iter().for_each(|page| self.page(page));
        for component in forms.iter().chain(&views).filter(|it| page_of(**it).is_none()) {
            self.error(Code::MissingEdge, *component, format!("no page has `ifml:contains` {component}"));
        }
        forms.into_iter().for_each(|form| self.form(form));
        views.into_iter().for_each(|view| self.view(view));
        for flow in ["ifml:DataFlow", "ifml:NavigationFlow"].into_iter().flat_map(|class| self.graph.every(class)) {
            let (list, target) = (flow.one("ifml:source"), flow.one("ifml:target"));
            let leads_there = |event: &Node| event.subject("ifml:source").one("ifml:target") == target;
            if list.is_a("ifml:List") && !list.all("ifml:hasEvent").iter().any(leads_there) {
                let message = format!("a list's data flows only by a link, and no event of {list} leads to {target}");
                self.error(Code::MissingEdge, list, message);
            }
        }
        for event in self.graph.every("ifml:Event") {
            if !event.subject("ifml:hasEvent").exists() {
                self.error(Code::MissingEdge, event, format!("no component has `ifml:hasEvent` {event}"));
            }
            for predicate in ["ifml:hasEvent", "ifml:source"] {
                self.distinct("event", event.subjects(predicate).into_iter().map(|it| ((), it)));
            }
        }
    }

    fn page(&mut self, page: Node<'g>) {
        for inner in page.all("ifml:contains").into_iter().filter(|part| part.is_a("ifml:ViewContainer")) {
            self.error(Code::Unsupported, inner, format!("a page can't contain another, as {page} does"));
        }
        if !page.is_served() {
            return;
        }
        let path = self.need(page, "ifml:path");
        let is_linked = page.one("ifml:isLandmark").is_true() || page.one("ifml:isDefault").is_true();
        if is_linked && !variables(path.text()).is_empty() {
            self.broken(path, format!("the menu or `/` leads to {page}, so its path can have no variable"));
        }
    }

    fn form(&mut self, form: Node<'g>) {
        let (event, tasks) = (form.one("ifml:hasEvent"), form.subjects("seam:completedOn"));
        if let Some(&second) = form.all("ifml:hasEvent").get(1) {
            self.broken(second, format!("{form} may have only one `ifml:hasEvent`"));
        }
        self.trigger(event, "submit");
        self.distinct("form", tasks.iter().map(|task| ((), *task)));
        if !tasks.is_empty() && event.has("seam:triggers") {
            self.broken(
                event.one("seam:triggers"),
                format!("{form} completes a task, so it can't also start a process"),
            );
        }
        let operation = self.need(event, "seam:submitsTo");
        if !operation.is_a("hydra:Operation") {
            return;
        } else if !operation.is_exposed() {
            self.error(Code::MissingEdge, operation, format!("no container has `seam:exposes` {operation}"));
        } else if operation.has("seam:implementedBy") || operation.one("hydra:method").text() == "GET" {
            self.error(
                Code::Unsupported,
                operation,
                format!("a form submits only to a POST with no `seam:implementedBy`, and {operation} is none"),
            );
        }
        self.form_fields(form, operation);
        let (target, rendered) =
            (event.subject("ifml:source").one("ifml:target"), operation.one("seam:rendersComponent"));
        if tasks.is_empty() && target.has_facts() && (target != rendered || page_of(target) != page_of(form)) {
            self.broken(
                target,
                format!("the flow from {event} must lead to what {operation} renders, on the form's own page"),
            );
        }
    }

    fn form_fields(&mut self, form: Node<'g>, operation: Node<'g>) {
        let accepts = operation.one("seam:acceptsShape");
        if !accepts.is_a("sh:NodeShape") {
            return;
        }
        self.need(form, "seam:writes");
        for written in form.all("seam:writes").into_iter().filter(|it| it.has_facts() && *it != accepts) {
            self.error(Code::TypeClash, written, format!("{form} writes {written}, and {operation} accepts {accepts}"));
        }
        let bound = form.all("ifml:hasParameter").into_iter().flat_map(|it| it.all("ifml:boundTo"));
        for path in bound.filter(|path| accepts.field_at(*path).is_none()) {
            self.broken(path, format!("{accepts} has no field at {path}"));
        }
        let (asked, mappings) = (form.asked_fields(), operation.mappings());
        for field in accepts.fields().into_iter().filter(|field| field.is_needed() && !field.is_reserved()) {
            if asked.iter().all(|it| it.path != field.path) && mappings.iter().all(|it| it.1 != field.path) {
                let message =
                    format!("{form} has no parameter with `ifml:boundTo` {}, which {accepts} requires", field.path);
                self.error(Code::MissingEdge, form, message);
            }
        }
    }

    fn view(&mut self, view: Node<'g>) {
        let (shape, channel) = (view.one("seam:reads"), view.one("seam:subscribesTo"));
        if let Some(&second) = view.all("seam:reads").get(1) {
            self.broken(second, format!("{view} may have only one `seam:reads`"));
        }
        self.distinct("method and `seam:rendersComponent`", view.sources().into_iter().map(|it| ((), it)));
        let states = shape.one("seam:lifecycle").all("state:hasState");
        for state in view
            .all("seam:visibleWhen")
            .into_iter()
            .filter(|it| it.has_facts() && shape.has_facts() && !states.contains(it))
        {
            self.broken(state, format!("{state} is no state of {shape}"));
        }
        if channel.is_a("comm:Channel") && self.need(channel, "comm:path").exists() && !channel.is_exposed() {
            self.error(Code::MissingEdge, channel, format!("no container has `seam:exposes` {channel}"));
        }
        view.all("ifml:hasEvent").into_iter().filter(|event| event.has_facts()).for_each(|event| self.link(event));
    }

    fn link(&mut self, event: Node<'g>) {
        self.trigger(event, "click");
        for action in [event.all("seam:submitsTo"), event.all("seam:triggers")].concat() {
            self.error(Code::Unsupported, action, format!("{event} is a link, and only a form's event can submit"));
        }
        let (flow, target) = (event.subject("ifml:source"), event.subject("ifml:source").one("ifml:target"));
        if !flow.exists() {
            self.error(Code::MissingEdge, event, format!("no flow has `ifml:source` {event}"));
        } else if target.is_a("ifml:ViewContainer") && !target.is_served() {
            self.broken(target, format!("{target} has a task's form, so it isn't served"));
        } else if target.has("seam:reads") && target.sources().is_empty() {
            self.error(Code::MissingEdge, target, format!("no GET has `seam:rendersComponent` {target}"));
        } else if target.has("seam:reads") && page_of(target) != page_of(event.subject("ifml:hasEvent")) {
            self.broken(target, format!("{target} is on another page; lead the flow to that page"));
        }
    }

    fn trigger(&mut self, event: Node<'g>, expected: &str) {
        let trigger = event.one("ifml:trigger");
        if ["submit", "click"].contains(&trigger.text()) && trigger.text() != expected {
            self.error(Code::Unsupported, trigger, format!("the trigger of {event} must be `{expected}`"));
        }
    }
}

fn page_of(component: Node<'_>) -> Option<Node<'_>> {
    component.subjects("ifml:contains").into_iter().find(|it| it.is_a("ifml:ViewContainer"))
}
