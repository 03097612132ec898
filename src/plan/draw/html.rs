//! One self-contained page. A phase is a link to its panel, so the page needs no script, and forbids any.

use super::picture::{Card, Look};
use super::svg::{self, TooLarge};
use super::{Picture, escape_markup};
use crate::plan::Phase;

const STYLE: &str = include_str!("page.css");

pub fn html(picture: &Picture) -> Result<String, TooLarge> {
    let link = |index: usize, card: String| match picture.cards[index].look {
        Look::Phase(_) => format!("<a href=\"#phase-{}\">{card}</a>\n", picture.cards[index].name),
        Look::Result => card,
    };
    let svg = svg::draw(picture, link)?;
    let phases = || picture.plan.phases.iter().zip(&picture.cards).enumerate();
    let panels: String = phases().map(|(index, (phase, card))| panel(picture, index, phase, card)).collect();
    let highlight = |name: &str| format!("body:has(#phase-{name}:target) [href=\"#phase-{name}\"] rect");
    let highlights: Vec<String> = phases().map(|(_, (phase, _))| highlight(&phase.id)).collect();
    let title = escape_markup(&picture.title);
    Ok(format!(
        r#"<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{STYLE}{} {{ stroke-width: 4; }}
</style>
<main>
<label><input type="checkbox" checked> Fit to width</label>
{svg}</main>
<aside>
{panels}<section id="overview">
<h2>{title}</h2>
{}<p>{}.</p>
<p class="soft">Click a phase to see its prompt and schema.</p>
</section>
</aside>
</html>
"#,
        highlights.join(",\n"),
        paragraph(picture.plan.description.as_deref()),
        picture.subtitle,
    ))
}

fn panel(picture: &Picture, index: usize, phase: &Phase, card: &Card) -> String {
    let plan = picture.plan;
    let mut facts = String::new();
    let mut add = |key: &str, markup: String| facts += &format!("<dt>{key}</dt><dd>{markup}</dd>\n");
    for arrow in picture.arrows.iter().filter(|arrow| arrow.to == index) {
        if arrow.cargo.is_empty() {
            add("after", format!("{} (order only)", picture.cards[arrow.from].name));
        }
        for cargo in &arrow.cargo {
            let (site, selector) = cargo.selector.split_once(' ').unwrap_or_default();
            let of_type = escape_markup(cargo.of_type.as_deref().unwrap_or_default());
            add(site, format!("<code>{}</code> <code class=\"soft\">{of_type}</code>", escape_markup(selector)));
        }
    }
    card.facts.iter().for_each(|(key, fact)| add(key, escape_markup(fact)));
    phase.write_isolation.iter().for_each(|rationale| add("isolation", escape_markup(rationale)));
    let schema = plan.schema_of(phase).map_or("Any object.".to_owned(), |schema| format!("{schema:#}"));
    format!(
        "<section id=\"phase-{name}\">\n<h2>{name}</h2>\n<p class=\"soft\">{}</p>\n{}<dl>\n{facts}</dl>\n\
         <h3>Prompt</h3>\n<pre>{}</pre>\n<h3>Schema</h3>\n<pre>{}</pre>\n</section>\n",
        card.headline,
        paragraph(phase.description.as_deref()),
        escape_markup(&plan.spell_template(&phase.step.prompt)),
        escape_markup(&schema),
        name = phase.id,
    )
}

fn paragraph(text: Option<&str>) -> String {
    text.map(|text| format!("<p>{}</p>\n", escape_markup(text))).unwrap_or_default()
}
