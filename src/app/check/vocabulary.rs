//! Every term that an app may use: what has it, what it points to, and how often. docs/app-model.md says what they mean.

use self::Range::{Any, Boolean, Choice, Class, File, Integer, Iri, Literal, Number, Part, Text, Words};

pub struct Predicate {
    pub name: &'static str,
    /// The classes that may have it, with spaces between. One with `!` must, and `TASK` is each kind of task.
    /// None means that any may.
    pub domain: &'static str,
    pub range: Range,
    pub may_repeat: bool,
}

#[derive(Clone, Copy)]
pub enum Range {
    /// A node of one of these classes.
    Class(&'static str),
    /// A node that is of this class without saying so.
    Part(&'static str),
    /// One of these IRIs.
    Choice(&'static str),
    /// One of these strings.
    Words(&'static str),
    Text,
    /// Of 0 or more.
    Integer,
    Number,
    Boolean,
    Literal,
    Iri,
    /// In the app's folder.
    File,
    Any,
}

const fn one(name: &'static str, domain: &'static str, range: Range) -> Predicate {
    Predicate { name, domain, range, may_repeat: false }
}

const fn many(name: &'static str, domain: &'static str, range: Range) -> Predicate {
    Predicate { name, domain, range, may_repeat: true }
}

/// Classes that no predicate below names.
pub const PLAIN_CLASSES: &str = "arch:System arch:Environment arch:DeploymentNode dec:DecisionModel ifml:ViewComponent \
                                 odrl:Party odrl:PartyCollection odrl:Set proc:TimerCatchEvent";

const TASKS: &str = "proc:Task proc:ServiceTask proc:UserTask proc:BusinessRuleTask proc:SendTask proc:ReceiveTask";
const COMPONENTS: &str = "ifml:Form ifml:List ifml:Details";
const SHAPE: Range = Class("sh:NodeShape");
const RULE: &str = "sh:PropertyShape";
const STATE: Range = Class("state:State");
const SERVICES: Range = Class("hydra:Operation comm:Channel");
const CONTAINER: &str = "arch:Container";

pub const PREDICATES: &[Predicate] = &[
    many("seam:inModel", "", Class("seam:Model")),
    one("seam:notation", "seam:Model", Choice("seam:C4 seam:IFML seam:BPMN seam:DMN seam:Statechart seam:ShapeGraph")),
    one("seam:renderPayload", "seam:Model", File),
    many("seam:detailedBy", "proc:Process! dec:Decision arch:System arch:Container sh:NodeShape", Class("seam:Model")),
    many("seam:exposes", CONTAINER, SERVICES),
    many("seam:consumes", CONTAINER, SERVICES),
    many("seam:executes", CONTAINER, Class("proc:Process")),
    many("seam:presents", CONTAINER, Class("seam:Model")),
    many("seam:storedIn", "sh:NodeShape", Class(CONTAINER)),
    many("seam:deployedTo", CONTAINER, Iri),
    many("arch:contains", "", Iri),
    many("arch:dependsOn", "", Iri),
    many("arch:technology", "", Text),
    // Data
    many("sh:property", "sh:NodeShape", Part(RULE)),
    many("sh:targetClass", "sh:NodeShape", Iri),
    one("sh:closed", "sh:NodeShape", Choice("true")),
    many("sh:description", "", Text),
    one("sh:path", "sh:PropertyShape!", Iri),
    one("sh:name", RULE, Text),
    one("sh:datatype", RULE, Choice("xsd:string xsd:boolean xsd:integer xsd:decimal xsd:date xsd:dateTime")),
    one("sh:order", RULE, Number),
    one("sh:defaultValue", RULE, Literal),
    one("sh:minCount", RULE, Choice("0 1")),
    one("sh:maxCount", RULE, Choice("1")),
    one("sh:in", RULE, Any),
    one("sh:minLength", RULE, Integer),
    one("sh:maxLength", RULE, Integer),
    one("sh:pattern", RULE, Text),
    one("sh:flags", RULE, Words("i m im mi")),
    one("sh:minInclusive", RULE, Literal),
    one("sh:maxInclusive", RULE, Literal),
    one("sh:minExclusive", RULE, Literal),
    one("sh:maxExclusive", RULE, Literal),
    many("sh:message", RULE, Text),
    one("sh:severity", RULE, Choice("sh:Violation sh:Warning sh:Info")),
    one("ultra:private", "sh:NodeShape", Boolean),
    one("seam:lifecycle", "sh:NodeShape", Class("state:StateMachine")),
    many("state:hasState", "state:StateMachine!", STATE),
    one("state:initial", "state:StateMachine!", STATE),
    many("state:final", "state:StateMachine", STATE),
    many("state:hasTransition", "state:StateMachine", Class("state:Transition")),
    many("state:from", "state:Transition!", STATE),
    one("state:to", "state:Transition!", STATE),
    one("state:trigger", "state:Transition", Text),
    // Processes and decisions
    one("proc:correlationKey", "proc:Process", Class("ifml:Parameter")),
    one("ultra:stoppable", "proc:Process", Boolean),
    many("seam:reads", "TASK proc:MessageThrowEvent dec:Decision ifml:List! ifml:Details!", SHAPE),
    many("seam:writes", "TASK proc:MessageCatchEvent ifml:Form", SHAPE),
    many("seam:fires", "TASK proc:MessageCatchEvent", Class("state:Transition")),
    one("seam:invokes", "proc:Task proc:ServiceTask proc:SendTask proc:MessageThrowEvent", Class("hydra:Operation")),
    one("ultra:calls", "proc:CallActivity", Class("proc:Process")),
    one("ultra:forEach", "TASK proc:SubProcess proc:CallActivity", Any),
    one("ultra:assignee", "proc:UserTask", Text),
    one("ultra:item", "TASK proc:SubProcess proc:CallActivity", Text),
    one("seam:completedOn", "proc:UserTask!", Class("ifml:Form")),
    one("seam:decidedBy", "proc:BusinessRuleTask!", Class("dec:Decision")),
    one("seam:catches", "proc:ErrorBoundaryEvent", Class("hydra:Status")),
    many(
        "seam:publishesTo",
        "proc:MessageThrowEvent proc:Task proc:ServiceTask proc:SendTask hydra:Operation",
        Class("comm:Channel"),
    ),
    one("seam:subscribesTo", "proc:MessageCatchEvent! proc:ReceiveTask! ifml:List ifml:Details", Class("comm:Channel")),
    one("dec:payloadElement", "dec:Decision!", Text),
    many("dec:input", "dec:Decision", Part("dec:InputBinding")),
    many("dec:output", "dec:Decision!", Part("dec:OutputBinding")),
    one("dec:variable", "dec:InputBinding! dec:OutputBinding!", Text),
    one("dec:fromPath", "dec:InputBinding!", Iri),
    one("dec:measure", "dec:InputBinding", Choice("dec:Length")),
    one("dec:processVariable", "dec:OutputBinding!", Text),
    // Policies
    many("seam:governedBy", "hydra:Operation proc:UserTask comm:Channel ifml:Event", Class("odrl:Policy")),
    many("odrl:permission", "odrl:Policy!", Part("odrl:Permission")),
    many("odrl:target", "odrl:Permission!", Class("hydra:Operation proc:UserTask comm:Channel")),
    one("odrl:action", "odrl:Permission!", Choice("odrl:use")),
    many("odrl:assignee", "odrl:Permission", Iri),
    // Pages
    many(
        "ifml:contains",
        "ifml:InteractionModel ifml:ViewContainer",
        Class("ifml:ViewContainer ifml:Form ifml:List ifml:Details"),
    ),
    one("ifml:order", "", Number),
    one("ifml:path", "ifml:ViewContainer", Text),
    one("ifml:title", "ifml:ViewContainer", Text),
    one("ifml:isLandmark", "ifml:ViewContainer", Boolean),
    one("ifml:isDefault", "ifml:ViewContainer", Boolean),
    one("ifml:isXOR", "ifml:ViewContainer", Choice("false")),
    many("ifml:hasParameter", COMPONENTS, Class("ifml:Parameter")),
    one("ifml:boundTo", "ifml:Parameter", Iri),
    many("ifml:hasEvent", "ifml:Form! ifml:List ifml:Details", Class("ifml:Event")),
    one("ifml:trigger", "ifml:Event", Words("submit click")),
    one("ifml:source", "ifml:NavigationFlow! ifml:DataFlow!", Class("ifml:Event ifml:List")),
    many("ifml:binds", "ifml:NavigationFlow ifml:DataFlow", Part("ifml:ParameterBinding")),
    one("ifml:sourceParameter", "ifml:ParameterBinding!", Class("ifml:Parameter")),
    one("ifml:targetParameter", "ifml:ParameterBinding!", Class("ifml:Parameter")),
    one("ifml:target", "ifml:NavigationFlow! ifml:DataFlow!", Class("ifml:ViewContainer ifml:List ifml:Details")),
    one("ifml:swap", "ifml:NavigationFlow ifml:DataFlow", Choice("ifml:Replace ifml:Append ifml:Prepend")),
    one("seam:submitsTo", "ifml:Event", Class("hydra:Operation")),
    one("seam:triggers", "ifml:Event", Class("proc:Process")),
    many("seam:visibleWhen", "ifml:List ifml:Details", STATE),
    one("ultra:firstOfEachKey", "ifml:List", Boolean),
    // Operations and channels
    one("hydra:method", "hydra:Operation", Words("GET POST PUT PATCH DELETE")),
    one("comm:path", "hydra:Operation comm:Channel", Part("hydra:IriTemplate")),
    one("hydra:template", "hydra:IriTemplate!", Text),
    many("hydra:mapping", "hydra:IriTemplate", Part("hydra:IriTemplateMapping")),
    one("hydra:variable", "hydra:IriTemplateMapping!", Text),
    one("hydra:property", "hydra:IriTemplateMapping!", Iri),
    one("hydra:required", "hydra:IriTemplateMapping", Choice("true")),
    one("comm:requestMediaType", "hydra:Operation", Words("application/x-www-form-urlencoded application/json")),
    one("seam:mediaKind", "hydra:Operation", Choice("seam:UIFragment seam:Data")),
    one("seam:rendersComponent", "hydra:Operation", Class("ifml:List ifml:Details")),
    one("seam:acceptsShape", "hydra:Operation comm:Channel", SHAPE),
    one("seam:returnsShape", "hydra:Operation hydra:Status", SHAPE),
    many("hydra:possibleStatus", "hydra:Operation", Part("hydra:Status")),
    one("hydra:statusCode", "hydra:Status!", Integer),
    one("comm:errorCode", "hydra:Status!", Text),
    one("comm:transport", "comm:Channel", Choice("comm:SSE")),
    one("comm:eventName", "comm:Channel", Text),
    one("seam:implementedBy", "hydra:Operation", Class(IMPLEMENTATIONS)),
    one("comm:handler", "comm:PythonHandler!", Text),
    one("ultra:spec", "ultra:Workflow!", File),
    many("ultra:tool", "ultra:Workflow", Text),
    one("ultra:resume", "ultra:Workflow comm:LLMCompletion", Boolean),
    one("ultra:instructions", "comm:LLMCompletion", Text),
    one("ultra:model", "comm:LLMCompletion", Text),
    one("ultra:history", "comm:LLMCompletion", Integer),
    one("ultra:url", "comm:HTTPEndpoint", Text),
    one("ultra:urlVariable", "comm:HTTPEndpoint", Text),
    // Deployment
    one("deploy:artifact", CONTAINER, Part("deploy:Artifact")),
    one("deploy:reference", "deploy:Artifact", Text),
    one("deploy:version", "deploy:Artifact", Text),
    one("deploy:build", "deploy:Artifact", Part("deploy:Build")),
    one("deploy:context", "deploy:Build!", Text),
    one("deploy:dockerfile", "deploy:Build", Text),
    many("deploy:configuration", CONTAINER, Part("deploy:Configuration")),
    many("deploy:binding", "deploy:Configuration", Part("deploy:Binding")),
    one("deploy:key", "deploy:Binding!", Text),
    one("deploy:value", "deploy:Binding", Literal),
    one("deploy:secretRef", "deploy:Binding", Iri),
    one("deploy:secretName", "deploy:Binding", Text),
    one("deploy:secretFile", "deploy:Binding", Text),
    one("deploy:serviceOf", "deploy:Binding", Class(CONTAINER)),
    many("deploy:port", CONTAINER, Part("deploy:Port")),
    one("deploy:containerPort", "deploy:Port!", Integer),
    one("deploy:publishedPort", "deploy:Port", Integer),
    many("deploy:volume", CONTAINER, Part("deploy:Volume")),
    one("deploy:volumeName", "deploy:Volume!", Text),
    one("deploy:mountPath", "deploy:Volume!", Text),
    one("deploy:healthcheck", CONTAINER, Part("deploy:Healthcheck")),
    one("deploy:probe", "deploy:Healthcheck!", Text),
    one("deploy:interval", "deploy:Healthcheck", Text),
    many("deploy:dependsOn", CONTAINER, Class(CONTAINER)),
    many("deploy:proxies", CONTAINER, Class(CONTAINER)),
    one("deploy:replicas", CONTAINER, Integer),
    one("deploy:cpu", CONTAINER, Literal),
    one("deploy:memory", CONTAINER, Literal),
    one("deploy:storeKind", CONTAINER, Choice("deploy:SQLite")),
];

pub const IMPLEMENTATIONS: &str = "ultra:Workflow comm:LLMCompletion comm:HTTPEndpoint comm:PythonHandler";

impl Predicate {
    pub fn classes(&self) -> impl Iterator<Item = &'static str> {
        let all =
            self.domain.split_whitespace().flat_map(|class| if class == "TASK" { TASKS } else { class }.split(' '));
        all.map(|class| class.trim_end_matches('!'))
    }

    pub fn required_of(&self) -> impl Iterator<Item = &'static str> {
        self.domain.split_whitespace().filter_map(|class| class.strip_suffix('!'))
    }
}
