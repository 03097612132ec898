//! A dry run, for people.

use console::style;

use crate::engine::Aggregate;
use crate::interface::view::{forecast, terminal};
use crate::plan::Route;
use crate::text::words::count;

pub const CUT: &str = "… and more. To see all prompts and the result, pipe the output, as into `less`.";

pub fn phase(id: &str, items: usize, route: &Route) -> String {
    heading(&format!("{id}: {} on {route}", count(items, "agent")))
}

pub fn unreached(phase: &str, prompt: &str, is_after_failure: bool) -> String {
    let what = if is_after_failure { "after a dropped step it would be asked" } else { "its prompt is" };
    heading(&format!("{phase}: no agent this time; {what}")) + &paragraph(prompt)
}

pub fn summary(aggregate: &Aggregate) -> String {
    let mut text = "\n".to_owned();
    for phase in &aggregate.phases {
        let dropped = if phase.dropped > 0 { format!(", {} dropped", phase.dropped) } else { String::new() };
        text += &format!("{}: {}{dropped}\n", terminal::one_line(&phase.id), count(phase.ran, "agent"));
    }
    text += &format!("The dry run is {}. No model was called, and no file changed.\n", aggregate.execution_status);
    text + &aggregate.forecast.as_ref().map(|it| format!("\nForecast\n{}", forecast::render(it))).unwrap_or_default()
}

pub fn heading(text: &str) -> String {
    format!("{}\n\n", style(format!("── {}", terminal::one_line(text))).bold())
}

pub fn paragraph(text: &str) -> String {
    format!("{}\n\n", terminal::clean(text))
}
