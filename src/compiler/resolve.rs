//! Parses the tokens of a spec and resolves its names.

use std::collections::{HashMap, HashSet};

use super::model::{PhaseFacts, written};
use super::shape::{Shape, Shapes};
use super::spec::{self, Field, Kind, List, Lookup, Over, Workflow};
use super::template::{self, FilterKind, FilterSyntax, Head, Name, Token};
use super::{Context, Model, Site, Use};
use crate::plan::{Filter, MAX_ITEMS, MAX_PHASES, PhaseId, Selector, Source, is_concrete_model, is_name, is_phase_id};
use crate::text::json::{self, Node};
use crate::text::words::ticked;
use crate::text::{Code, Report, Span, Spanned};

/// Mistakes that can hide a use of something.
const GAPS: [Code; 10] = [
    Code::DuplicateKey,
    Code::UnknownField,
    Code::InvalidPhaseId,
    Code::DuplicatePhaseId,
    Code::UnknownPhase,
    Code::ForwardReference,
    Code::UnknownTier,
    Code::InvalidToken,
    Code::ExpectedSelector,
    Code::ItemOutOfScope,
];

pub(super) fn resolve(text: &str, root: Node, context: &Context, report: &mut Report) -> Model {
    let mut spec = spec::read(&root, report);
    let count = count_phases(&spec, report).unwrap_or_else(|| {
        // With no phases to read, all that refers to one would be a false alarm.
        spec = Workflow::default();
        0
    });
    let mut resolver = Resolver {
        text,
        root: &root,
        spec: &spec,
        ids: HashMap::new(),
        unreadable: false,
        unnamed: false,
        wrong_kind: None,
        report,
    };
    (0..count).for_each(|index| resolver.declare(PhaseId(index)));
    resolver.check_params();
    let facts = (0..count).map(|index| resolver.phase(PhaseId(index), context)).collect();
    let outputs = [(&spec.result, Site::Return, "return"), (&spec.report, Site::Report, "report")]
        .into_iter()
        .filter_map(|(field, site, key)| resolver.selector(field, site, key, PhaseId(count)))
        .collect();
    let Resolver { ids, unreadable, unnamed, .. } = resolver;
    let has_gaps = unreadable || unnamed || report.has_any(&GAPS);
    Model { root, spec, ids, facts, outputs, shapes: Shapes::default(), has_gaps }
}

fn count_phases(spec: &Workflow, report: &mut Report) -> Option<usize> {
    let (count, span) = (spec.phases.get()?.len(), spec.phases.span);
    match count {
        0 => report.add(Code::InvalidValue, span, "a workflow needs at least one phase"),
        1..=MAX_PHASES => return Some(count),
        _ => report.add(Code::LimitExceeded, span.head(), format!("{count} phases are over the limit of {MAX_PHASES}")),
    };
    None
}

struct Resolver<'a> {
    text: &'a str,
    root: &'a Node,
    spec: &'a Workflow,
    ids: HashMap<String, PhaseId>,
    /// A field that may hold tokens couldn't be read.
    unreadable: bool,
    /// A phase has no readable id, so an unknown name may mean that phase.
    unnamed: bool,
    /// The last phase that was told to be a fan-out.
    wrong_kind: Option<PhaseId>,
    report: &'a mut Report,
}

impl Resolver<'_> {
    fn declare(&mut self, phase: PhaseId) {
        let Some(id) = written(self.spec, phase).0.id.spanned() else { return self.unnamed = true };
        if let Some(&first) = self.ids.get(id.value) {
            let message = format!("two phases have the id {}", ticked(&id));
            let first = written(self.spec, first).0.id.span;
            self.report.add(Code::DuplicatePhaseId, id.span, message).related(first, "the first").help("rename one");
            return;
        }
        self.ids.insert(id.value.clone(), phase);
        if !is_phase_id(&id) {
            let help = match id.as_str() {
                "args" => "`args` is reserved for the workflow's inputs; pick another id",
                _ => "use ASCII letters, digits and `_`, and don't start with a digit",
            };
            self.report.add(Code::InvalidPhaseId, id.span, format!("{} can't be a phase id", ticked(&id))).help(help);
        }
    }

    fn check_params(&mut self) {
        let mut seen = HashSet::new();
        for param in self.spec.args.get().into_iter().flat_map(|args| args.params.each()) {
            if !is_name(&param) {
                let message = format!("no token can read an argument named {}", ticked(&param));
                let help = "use ASCII letters, digits, `_` and `-`, and start with a letter or `_`";
                self.report.add(Code::InvalidValue, param.span, message).help(help);
            } else if !seen.insert(param.value) {
                self.report.add(Code::InvalidValue, param.span, format!("{} stands twice in `params`", ticked(&param)));
            }
        }
    }

    fn phase(&mut self, id: PhaseId, context: &Context) -> PhaseFacts {
        let (phase, step) = written(self.spec, id);
        let mut uses: Vec<Use> = self.selector(&phase.when, Site::When, "when", id).into_iter().collect();
        uses.extend(self.over(phase, id));

        let prompt = self.readable(Some(&step.prompt)).map(|prompt| Spanned::new(&prompt.value.0, prompt.span));
        for (site, string) in [(Site::Prompt, prompt), (Site::Summary, self.readable(step.summary.as_ref()))] {
            let Some(string) = string else { continue };
            for token in template::tokens(self.text, Spanned::new(string.value, string.span), self.report) {
                uses.push(self.bind(token, site, id));
            }
        }
        if let Some(model) = step.model.spanned() {
            self.check_model(model, context);
        }
        PhaseFacts { uses, result: Shape::UNKNOWN, item: Shape::UNKNOWN }
    }

    fn over(&mut self, phase: &spec::Phase, id: PhaseId) -> Option<Use> {
        if phase.over.is_none() && phase.kind.get() == Some(&Kind::Fanout) {
            let help = "add `over`, an array or one selector, or make the phase `single`";
            self.report.add(Code::MissingField, phase.kind.span, "a fan-out needs `over`").help(help);
            self.unreadable = true;
        }
        let over = self.readable(phase.over.as_ref())?;
        let site = if phase.kind.get() == Some(&Kind::Single) { Site::IgnoredOver } else { Site::Over };
        match over.value {
            Over::Items(items) if items.len() > MAX_ITEMS && site == Site::Over => {
                let message = format!("{} items are over the limit of {MAX_ITEMS}", items.len());
                self.report.add(Code::LimitExceeded, over.span.head(), message);
                None
            }
            Over::Items(_) => {
                if let Some(span) = self.root.find(over.span).and_then(|items| items.rounded_integer(self.text)) {
                    self.report.add(Code::LimitExceeded, span, json::rounding(&self.text[span.range()]));
                }
                None
            }
            Over::Selector(text) => {
                let mut ignored = Report::default();
                let report = if site == Site::Over { &mut *self.report } else { &mut ignored };
                let token = template::selector(self.text, Spanned::new(text, over.span), "over", report)?;
                Some(self.bind(token, site, id))
            }
        }
    }

    fn selector(&mut self, field: &Option<Field<String>>, site: Site, key: &str, user: PhaseId) -> Option<Use> {
        let string = self.readable(field.as_ref())?;
        let token = template::selector(self.text, Spanned::new(string.value, string.span), key, self.report)?;
        Some(self.bind(token, site, user))
    }

    fn readable<'f, T>(&mut self, field: Option<&'f Field<T>>) -> Option<Spanned<&'f T>> {
        let value = field?.spanned();
        self.unreadable |= value.is_none();
        value
    }

    fn bind(&mut self, token: Token, site: Site, user: PhaseId) -> Use {
        let source = if site == Site::IgnoredOver { None } else { self.source(&token.head, site, user) };
        let selector = source.map(|source| Selector { source, filters: token.filters.iter().map(filter).collect() });
        Use { site, token, selector, shape: Shape::UNKNOWN, records: Vec::new() }
    }

    fn source(&mut self, head: &Head, site: Site, user: PhaseId) -> Option<Source> {
        Some(match head {
            Head::Arg(name) => Source::Arg(name.value.clone()),
            Head::Item(span) => self.item(*span, site, user)?,
            Head::Failures(phase) => Source::Failures(self.earlier_phase(phase, user)?),
            Head::Results { phase, field, flatten } => match (self.earlier_phase(phase, user)?, field) {
                (phase, None) => Source::Results(phase),
                (phase, Some(field)) if flatten.is_some() => Source::Flatten(phase, field.value.clone()),
                (phase, Some(field)) => Source::Project(phase, field.value.clone()),
            },
        })
    }

    fn item(&mut self, span: Span, site: Site, user: PhaseId) -> Option<Source> {
        let has_over = matches!(site, Site::Prompt | Site::Summary) && written(self.spec, user).0.over.is_some();
        let help = match site {
            Site::Prompt | Site::Summary if written(self.spec, user).0.kind.get() != Some(&Kind::Single) => {
                return Some(Source::Item);
            }
            // With an `over`, the one mistake is the kind.
            Site::Prompt | Site::Summary if has_over && self.wrong_kind.replace(user) == Some(user) => return None,
            Site::Prompt | Site::Summary if has_over => "a `single` phase ignores `over`; make it a `fanout`",
            Site::Prompt | Site::Summary => "make this phase a `fanout` with an `over`, or read a phase's results",
            _ => "only a fan-out's `prompt` and `summary` have an item; to choose items, filter `over` with `where`",
        };
        self.report.add(Code::ItemOutOfScope, span, "there is no `{item}` here").help(help);
        None
    }

    fn earlier_phase(&mut self, name: &Name, user: PhaseId) -> Option<PhaseId> {
        let spec = self.spec;
        match self.ids.get(&name.value) {
            Some(&phase) if phase < user => return Some(phase),
            Some(&phase) if phase == user => {
                let help = "a phase reads only earlier phases; to recover from failures, add a phase after this one";
                self.report.add(Code::ForwardReference, name.span, format!("{} reads itself", ticked(name))).help(help);
            }
            Some(&phase) => {
                let message = format!("{} comes after this phase", ticked(name));
                let diagnostic = self.report.add(Code::ForwardReference, name.span, message);
                diagnostic.related(written(spec, phase).0.id.span, "it stands here").help("move it before this phase");
            }
            None if self.unnamed => {}
            None => {
                let message = format!("there is no phase {}", ticked(name));
                let earlier = || (0..user.0).filter_map(|at| written(spec, PhaseId(at)).0.id.get()).map(String::as_str);
                self.report.add_unknown(Code::UnknownPhase, Spanned::new(name, name.span), message, earlier);
            }
        }
        None
    }

    fn check_model(&mut self, model: Spanned<&String>, context: &Context) {
        if context.tiers.contains_key(model.value) || is_concrete_model(&model) {
            return;
        }
        let message = format!("{} is neither a tier nor PROVIDER/MODEL", ticked(&model));
        let tiers = || context.tiers.keys().map(String::as_str);
        self.report.add_unknown(Code::UnknownTier, Spanned::new(model.value, model.span.inner()), message, tiers);
    }
}

fn filter(syntax: &FilterSyntax) -> Filter {
    let field = syntax.field.value.clone();
    match &syntax.kind {
        FilterKind::Truthy => Filter::Truthy(field),
        FilterKind::Equals(text) => Filter::Equals(field, text.value.clone()),
        FilterKind::GroupBy => Filter::GroupBy(field),
    }
}
