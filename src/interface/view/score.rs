//! What `eval` and `compare` find, for people.

use std::time::Duration;

use console::style;

use super::export::text_of;
use super::terminal::one_line;
use super::{figures, table};
use crate::engine::Value;
use crate::service::score::{Comparison, Contest, Difference, Evaluation, FieldScore, RunSummary, Score};
use crate::text::words::{clip, count};

const MAX_LABELS: usize = 30;
const MAX_CONFUSED_LABELS: usize = 12;
const MAX_LISTED: usize = 30;
const DROPPED: &str = "(dropped)";

pub fn evaluation(all: &Evaluation) -> String {
    let mut text =
        format!("{} {}, {} dropped\n", style(format!("{}:", all.phase)).bold(), accuracy(all.score), all.dropped);
    for (rows, why) in [(all.unknown, "with no known answer"), (all.not_run, "that didn't run")] {
        text.extend((rows > 0).then(|| format!("Left out: {} {why}\n", count(rows, "row"))));
    }
    for field in &all.fields {
        if all.fields.len() > 1 {
            text += &format!("\n{} {}\n", style(format!("{}:", one_line(&field.field))).bold(), accuracy(field.score));
        }
        text += &format!("\n{}\n{}", labels(field), confusion(field));
    }
    let misses = all.misses.iter().take(MAX_LISTED).map(|miss| {
        let given = miss.given.as_deref().map_or(DROPPED.to_owned(), label);
        vec![
            miss.row.to_string(),
            miss.agent.clone(),
            one_line(&miss.field),
            label(&miss.expected),
            given,
            brief(&miss.item),
        ]
    });
    if !all.misses.is_empty() {
        text += &format!("\n{}", table::text(&["item", "agent", "field", "expected", "given", "input"], misses));
    }
    text + &more(all.misses.len(), MAX_LISTED)
}

fn labels(field: &FieldScore) -> String {
    let share = |share: Option<f64>| share.map_or("-".to_owned(), percent);
    let rows = field.labels.iter().take(MAX_LABELS);
    let rows = rows.map(|it| {
        vec![label(&it.label), it.expected.to_string(), it.given.to_string(), share(it.precision), share(it.recall)]
    });
    table::text(&["label", "expected", "given", "precision", "recall"], rows) + &more(field.labels.len(), MAX_LABELS)
}

/// With many labels, only the pairs that are most often confused.
fn confusion(field: &FieldScore) -> String {
    let name = |given: Option<&str>| given.map_or(DROPPED.to_owned(), label);
    if field.labels.len() > MAX_CONFUSED_LABELS {
        let mut wrong: Vec<_> = field.confusion.iter().filter(|it| it.given.as_ref() != Some(&it.expected)).collect();
        wrong.sort_by_key(|it| std::cmp::Reverse(it.rows));
        let rows = wrong
            .iter()
            .take(MAX_CONFUSED_LABELS)
            .map(|it| vec![label(&it.expected), name(it.given.as_deref()), it.rows.to_string()]);
        return table::text(&["expected", "given", "rows"], rows) + &more(wrong.len(), MAX_CONFUSED_LABELS);
    }
    let dropped = field.confusion.iter().any(|it| it.given.is_none()).then_some(None);
    let given: Vec<Option<&str>> = field.labels.iter().map(|it| Some(it.label.as_str())).chain(dropped).collect();
    let rows = field.labels.iter().filter(|it| it.expected > 0).map(|expected| {
        let rows = |given: &Option<&str>| {
            let pair = field.confusion.iter().find(|it| it.expected == expected.label && it.given.as_deref() == *given);
            pair.map_or("·".to_owned(), |it| it.rows.to_string())
        };
        [label(&expected.label)].into_iter().chain(given.iter().map(rows)).collect()
    });
    let header = ["expected \\ given".to_owned()].into_iter().chain(given.iter().copied().map(name)).collect();
    table::aligned([header].into_iter().chain(rows).collect()).join("\n") + "\n"
}

pub fn comparison(all: &Comparison) -> String {
    let header = ["", "run", "status", "model", "steps", "reused", "cost", "time"];
    let row = |(side, run): (&str, &RunSummary)| {
        let models = one_line(&run.models.iter().cloned().collect::<Vec<_>>().join(", "));
        let (cost, time) = (figures::cost(run.cost), figures::time(Duration::from_secs_f64(run.seconds)));
        vec![
            side.into(),
            run.run_id.clone(),
            run.execution_status.to_string(),
            models,
            run.steps.to_string(),
            run.reused.to_string(),
            cost,
            time,
        ]
    };
    let mut text = table::text(&header, ["A", "B"].into_iter().zip(&all.runs).map(row));
    for phase in &all.phases {
        let (name, paired) = (style(format!("{}:", phase.phase)).bold(), count(phase.paired, "item"));
        text += &format!("\n{name} the answers differ for {} of {paired}", phase.differences.len());
        for (side, items) in ["A", "B"].into_iter().zip(phase.unpaired).filter(|(_, items)| *items > 0) {
            text += &format!("; {items} more ran only in {side}");
        }
        text.push('\n');
        if !phase.differences.is_empty() {
            text += &table::text(&["item", "A", "B"], phase.differences.iter().take(MAX_LISTED).map(difference));
            text += &more(phase.differences.len(), MAX_LISTED);
        }
    }
    text + &all.accuracy.as_ref().map(contest).unwrap_or_default()
}

fn difference(difference: &Difference) -> Vec<String> {
    let answer = |answer: &Value| match answer.bare() {
        Value::Object(fields) => {
            let field = |(name, value): &(_, Value)| format!("{name}: {}", clip(&text_of(value), 40));
            one_line(&clip(&fields.iter().map(field).collect::<Vec<_>>().join("; "), 60))
        }
        _ => DROPPED.to_owned(),
    };
    [brief(&difference.item)].into_iter().chain(difference.answers.iter().map(answer)).collect()
}

fn contest(contest: &Contest) -> String {
    let Contest { scores: [first, second], only_right: [only_first, only_second], p_value, .. } = contest;
    let verdict = match (contest.is_more_than_chance, only_first > only_second) {
        (false, _) => "The difference may be chance",
        (true, true) => "A is better, by more than chance",
        (true, false) => "B is better, by more than chance",
    };
    let p_value = if *p_value < 0.001 { "< 0.001".to_owned() } else { format!("= {p_value:.3}") };
    format!(
        "\nA: {}\nB: {}\n{verdict}. Right in A alone: {only_first}; in B alone: {only_second} (p {p_value}, McNemar's exact test).\n",
        accuracy(*first),
        accuracy(*second)
    )
}

fn accuracy(Score { rows, right, accuracy, interval: [low, high] }: Score) -> String {
    format!(
        "{right} of {} right, {} (95% interval: {} to {})",
        count(rows, "row"),
        percent(accuracy),
        percent(low),
        percent(high)
    )
}

pub fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn label(text: &str) -> String {
    if text.is_empty() { "(empty)".to_owned() } else { one_line(&clip(text, 32)) }
}

fn brief(item: &Value) -> String {
    let Value::Object(fields) = item.bare() else { return String::new() };
    let cells: Vec<String> = fields.iter().map(|(_, cell)| clip(&text_of(cell), 60).into_owned()).collect();
    one_line(&clip(&cells.join(" | "), 60))
}

fn more(all: usize, shown: usize) -> String {
    if all > shown { format!("… and {} more; `--format json` has all\n", all - shown) } else { String::new() }
}
