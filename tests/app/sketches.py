"""Small apps, each for one kind of construct. A test gives the elements, and this writes the graph around them.

A user task `ID` has a form with the field `ID`, at /cases/KEY/ID. A service task posts to the peer's /ID. An element
named `CHANNEL?` takes a message and one named `CHANNEL!` sends it, as does a POST to /cases/KEY/CHANNEL.
"""

import itertools
import re

from harness import ROOT

PREFIXES = "".join(line for line in (ROOT / "examples/apps/triage/triage.trig").open() if line.startswith("@prefix"))
BPMN = "http://www.omg.org/spec/BPMN/20100524/MODEL"
CLASSES = {
    "userTask": "UserTask",
    "serviceTask": "ServiceTask",
    "task": "Task",
    "businessRuleTask": "BusinessRuleTask",
    "sendTask": "SendTask",
    "receiveTask": "ReceiveTask",
    "subProcess": "SubProcess",
    "callActivity": "CallActivity",
}
BASE = """
:model a seam:Model ; seam:renderPayload <sketch.bpmn> .
:key a ifml:Parameter ; rdfs:label "case" .
:by_key hydra:variable "case" ; hydra:property :id .
:Case a sh:NodeShape ; sh:property [ sh:path :id ] , [ sh:path :title ] , [ sh:path :n ; sh:datatype xsd:integer ] ,
  [ sh:path :due ; sh:datatype xsd:dateTime ] .
:Note a sh:NodeShape ; sh:property [ sh:path :text ] .
:peer a comm:HTTPEndpoint ; ultra:urlVariable "STOCK_URL" .
:home a ifml:ViewContainer ; ifml:path "/" ; ifml:contains :new_form , :cases .
:cases a ifml:List ; seam:reads :Case .
:list a hydra:Operation ; hydra:method "GET" ; comm:path [ hydra:template "/cases" ] ; seam:returnsShape :Case ;
  seam:rendersComponent :cases .
:app a arch:Container ; seam:exposes :list , :new_op .
:new_form a ifml:Form ; ifml:hasEvent :new_event ; seam:writes :Case .
:new_event a ifml:Event ; seam:submitsTo :new_op .
:shown a ifml:NavigationFlow ; ifml:source :new_event ; ifml:target :cases ; ifml:swap ifml:Prepend .
:new_op a hydra:Operation ; hydra:method "POST" ; seam:acceptsShape :Case ; seam:returnsShape :Case ;
  comm:path [ hydra:template "/cases/{case}" ; hydra:mapping :by_key ] ; seam:rendersComponent :cases .
"""


def flows(*chains):
    """Each is like `a b [n > 1] c`, with a condition before its target. A flow's id is `SOURCE-TARGET`."""
    text = ""
    for chain in chains:
        for (_, source), (condition, target) in itertools.pairwise(re.findall(r"(?:\[(.*?)\] )?(\w+)", chain)):
            inner = condition and f"<conditionExpression><![CDATA[{condition}]]></conditionExpression>"
            text += (
                f'<sequenceFlow id="{source}-{target}" sourceRef="{source}" targetRef="{target}">{inner}</sequenceFlow>'
            )
    return text


def tasks(names, tag="userTask"):
    return "".join(f'<{tag} id="{name}"/>' for name in names.split())


def timer(kind, text):
    return f"<timerEventDefinition><time{kind}>{text}</time{kind}></timerEventDefinition>"


def definitions(**processes):
    inner = "".join(f'<process id="{name}">{body}</process>' for name, body in processes.items())
    return f'<definitions xmlns="{BPMN}"><error id="e" errorCode="oops"/>{inner}</definitions>'


def write(folder, facts="", files=None, **processes):
    """The form starts the process `main`."""
    xml, graph = definitions(**processes), BASE + facts
    for name in processes:
        graph += f":{name} a proc:Process ; seam:detailedBy :model ; proc:correlationKey :key .\n"
        graph += f":app seam:executes :{name} .\n"
    graph += ":new_event seam:triggers :main .\n" * ("main" in processes)
    for tag, name, channel, way in re.findall(r'<(\w+) id="(\w+)"(?: name="(\w+)([?!])")?', xml):
        if kind := CLASSES.get(tag) or {"?": "MessageCatchEvent", "!": "MessageThrowEvent"}.get(way):
            graph += f"step:{name} a proc:{kind} .\n"
        if way:
            graph += f"step:{name} seam:{'subscribesTo' if way == '?' else 'publishesTo'} :{channel} .\n"
            graph += f":{channel} a comm:Channel .\n"
        if way == "?" and f":{channel}_op a" not in graph:
            graph += _route(channel) + f":{channel}_op seam:publishesTo :{channel} .\n"
        if tag == "serviceTask":
            graph += f"""step:{name} seam:invokes :{name}_op . :{name}_op a hydra:Operation ; hydra:method "POST" ;
              comm:path [ hydra:template "/{name}" ] ; seam:implementedBy :peer .\n"""
        if tag == "userTask":
            graph += (
                _route(name)
                + f""":{name}_op seam:acceptsShape :{name}_shape ; seam:mediaKind seam:Data .
              :{name}_shape a sh:NodeShape ; sh:property [ sh:path :{name} ] .
              :{name}_form a ifml:Form ; ifml:hasEvent :{name}_event ; seam:writes :{name}_shape .
              :{name}_event a ifml:Event ; seam:submitsTo :{name}_op .
              :desk a ifml:ViewContainer ; ifml:contains :{name}_form .
              step:{name} seam:completedOn :{name}_form ; seam:writes :{name}_shape .\n"""
            )
    folder.mkdir(exist_ok=True)
    for name, text in ((files or {}) | {"sketch.bpmn": xml}).items():
        (folder / name).write_text(text)
    (folder / "sketch.trig").write_text(PREFIXES.replace("/diagram#", "/model#") + graph)


def _route(name):
    return f""":{name}_op a hydra:Operation ; hydra:method "POST" ; comm:path
      [ hydra:template "/cases/{{case}}/{name}" ; hydra:mapping :by_key ] . :app seam:exposes :{name}_op .\n"""
