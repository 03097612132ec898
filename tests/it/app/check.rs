//! `ultra app check`

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use super::*;

/// Each case edits the first release's triage example: the old text and the new, then the code, the marked text and a part of the words.
#[test]
fn each_mistake_is_reported_where_it_stands() {
    let cases = fs::read_to_string(repository("tests/samples/app-mistakes.json")).unwrap();
    let cases: BTreeMap<String, Vec<[String; 5]>> = serde_json::from_str(&cases).unwrap();
    assert!(!cases.is_empty() && cases.values().all(|all| !all.is_empty()));
    let mut wrong = Vec::new();
    for (file, [old, new, code, marked, words]) in
        cases.iter().flat_map(|(file, all)| all.iter().map(move |it| (file, it)))
    {
        let test = edited(released(), file, old, new);
        let found = test.ultra(&["app", "check", "app", "--format", "json", "--deny-warnings"]).json();
        let is_expected = |it: &Value| {
            let text = test.read(it["file"].as_str().unwrap());
            let [line, start, end] = [&it["start"]["line"], &it["start"]["column"], &it["end"]["column"]]
                .map(|it| it.as_u64().unwrap() as usize - 1);
            let said = format!("{} {}", it["message"].as_str().unwrap(), it["help"]);
            it["code"] == **code
                && said.contains(words)
                && text.lines().nth(line).and_then(|it| it.get(start..end)) == Some(marked)
        };
        let found = found.as_array().unwrap();
        wrong.extend(
            (found.len() > 3 || !found.iter().any(is_expected)).then(|| format!("{old} -> {new}: {}", json!(found))),
        );
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[test]
fn the_examples_are_clean_however_their_files_are_saved() {
    for name in ["chat", "triage"] {
        let mut test = example(name);
        for file in [format!("app/{name}.trig"), format!("app/{name}.bpmn"), "app/routing.dmn".to_owned()] {
            let text = format!("\u{feff}{}", test.read(&file).replace('\n', "\r\n"));
            test = test.file(&file, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
        }
        test.ultra(&["app", "check", "app", "--deny-warnings"]).status(0);
        test.ultra(&["app", "gen", "app", "--check"]).status(0);
    }
}

#[test]
fn a_diagram_is_checked_by_itself_in_the_encoding_that_it_declares() {
    let test = example("chat");
    let text =
        test.read("app/chat.bpmn").replace("UTF-8", "ISO-8859-1").replace("</process>", "<task id=\"é\"/></process>");
    let test = test.file("old.bpmn", text.chars().map(|letter| letter as u8).collect::<Vec<u8>>());
    test.ultra(&["app", "check", "old.bpmn"]).status(1).stdout_has("`é` has no flow into it");
    let test = test.file("deep.dmn", "<a>".repeat(100_000));
    test.ultra(&["app", "check", "deep.dmn"]).status(1).stdout_has("nested over 128 deep");
    test.ultra(&["app", "check"]).refused("has no .trig file");
}

/// `chains` are like `a b c`. An id that starts with `and`, `or` or `xor` is that gateway, and any other a task.
fn diagram(chains: &str, more: &str) -> Vec<String> {
    let chains = || chains.split(", ").map(|chain| chain.split(' ').collect::<Vec<_>>());
    let element = |id: &str| match id.trim_end_matches(char::is_numeric) {
        "start" => format!("<startEvent id='{id}'/>"),
        "and" => format!("<parallelGateway id='{id}'/>"),
        "or" => format!("<inclusiveGateway id='{id}'/>"),
        "xor" => format!("<exclusiveGateway id='{id}'/>"),
        _ if more.contains(&format!(" id='{id}'")) => String::new(),
        _ => format!("<task id='{id}'/>"),
    };
    let flow = |pair: &[&str]| {
        let condition = if pair[0].contains("or") { "<conditionExpression>= x</conditionExpression>" } else { "" };
        format!(
            "<sequenceFlow id='{}' sourceRef='{}' targetRef='{}'>{condition}</sequenceFlow>",
            pair.join("-"),
            pair[0],
            pair[1]
        )
    };
    let elements: String = chains().flatten().collect::<BTreeSet<_>>().into_iter().map(element).collect();
    let flows: String = chains().flat_map(|chain| chain.windows(2).map(flow).collect::<Vec<_>>()).collect();
    let spaces =
        "xmlns='http://www.omg.org/spec/BPMN/20100524/MODEL' xmlns:zeebe='http://camunda.org/schema/zeebe/1.0'";
    findings(
        "a.bpmn",
        &format!("<definitions {spaces}><process id='p'>{elements}{more}{flows}</process></definitions>"),
    )
}

#[test]
fn a_join_that_can_never_fire_is_an_error_and_one_that_may_not_a_warning() {
    let late = "<boundaryEvent id='late' attachedToRef='a'><messageEventDefinition/></boundaryEvent>";
    let stop = "<endEvent id='stop'><terminateEventDefinition/></endEvent>";
    let wide: String = (0..40).map(|at| format!(", and1 xor{at} a{at} xor9{at}0 and2, xor{at} xor9{at}0")).collect();
    let cases = [
        ("start xor a and, xor b and", "", "deadlock"),
        ("start and a xor and, xor b", "", "deadlock"),
        ("start or a and, or b and", "", "possible-deadlock"),
        ("start and1 a and2, and1 b and2, late c", late, "possible-deadlock"),
        ("start and1 a and2, and1 b and2, late stop", &format!("{late}{stop}"), ""),
        ("start and1 a or, and1 b or, late c", late, ""),
        ("start xor1 and1 a and2 xor2 xor1, and1 b and2, xor2 c", "", ""),
        ("start and1 or1 a or2 and2, or1 b or2, and1 c and2", "", ""),
        (&format!("start and1{wide}"), "", ""),
    ];
    for (chains, more, expected) in cases {
        let found = diagram(chains, more);
        assert_eq!(
            found.iter().map(|it| it.split(':').next().unwrap()).collect::<String>(),
            expected,
            "{chains}: {found:?}"
        );
    }
}

#[test]
fn a_vendors_decoration_is_passed_over_and_its_wiring_is_refused_with_the_fact_for_it() {
    let extended = |inner: &str| {
        diagram(
            "start a",
            &format!(
                "<userTask id='a' zeebe:modelerTemplate='x'><extensionElements>{inner}</extensionElements></userTask>"
            ),
        )
    };
    let plain = "<zeebe:userTask/><zeebe:ioMapping/><zeebe:properties><zeebe:property name='a'/></zeebe:properties>";
    assert_eq!(extended(plain), [""; 0]);
    let cases = [
        ("taskDefinition type='mail'", "seam:invokes"),
        ("formDefinition formId='f'", "seam:completedOn"),
        ("assignmentDefinition assignee='ada'", "seam:governedBy"),
        ("calledDecision decisionId='d'", "seam:decidedBy"),
        ("calledElement processId='p'", "ultra:calls"),
        ("loopCharacteristics inputCollection='=all'", "ultra:forEach"),
        ("novelty on='true'", "the graph says"),
    ];
    for (written, fact) in cases {
        let found = extended(&format!("<zeebe:{written}/>")).concat();
        assert_has(&found, &format!("unsupported: `zeebe:{}`", written.split(' ').next().unwrap()));
        assert_has(&found, fact);
    }
}

#[test]
fn events_that_could_not_run_are_refused() {
    let timer = |place: &str, inner: &str| {
        let tag = place.split(' ').next().unwrap();
        format!("<{place} id='e'><timerEventDefinition>{inner}</timerEventDefinition></{tag}>")
    };
    let (wait, boundary) = ("intermediateCatchEvent", "boundaryEvent attachedToRef='a'");
    let cases = [
        ("start e", timer(wait, ""), "a timer needs one"),
        ("start e", timer(wait, "<timeDuration>2 hours</timeDuration>"), "is no duration"),
        ("start e", timer(wait, "<timeDate>2030-01-01T09:00:00</timeDate>"), "has no time zone"),
        ("start a, e b", timer(boundary, "<timeCycle>R/P1D</timeCycle>"), "no cycle"),
        ("e a", timer("startEvent", "<timeDuration>P1D</timeDuration>"), "starts at a `timeDate`"),
        ("start e a", "<eventBasedGateway id='e'/>".to_owned(), "may lead only to"),
        (
            "start e",
            "<intermediateThrowEvent id='e'><linkEventDefinition name='x'/></intermediateThrowEvent>".to_owned(),
            "must catch the link",
        ),
        ("start e, a b", "<subProcess id='e'><task id='b'/></subProcess>".to_owned(), "a subprocess's border"),
    ];
    for (chains, more, words) in cases {
        assert_has(&diagram(chains, &more).concat(), words);
    }
}

#[test]
fn an_app_whose_model_cannot_be_used_does_not_start() {
    let test = example("triage");
    test.ultra(&["app", "run", "app", "--model", "nope/x"]).refused("there is no provider `nope`");
    test.ultra(&["app", "run", "app", "--model", "openai/x"]).refused("needs a key");
    test.ultra(&["app", "check", "app/label.json"]).refused("is no .trig, .bpmn or .dmn file");
}
