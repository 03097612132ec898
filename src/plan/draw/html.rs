//! One self-contained page. A phase is a link to its panel, so the page needs no script, and forbids any.

use super::Picture;
use super::escape::escape_markup;
use super::picture::{Card, Look};
use super::svg::{self, TooLarge};
use crate::plan::Phase;

const STYLE: &str = include_str!("page.css");
/// In pixels. A wider picture would get too small to read, so it scrolls.
const WIDEST_TO_FIT: usize = 1100;

pub fn html(picture: &Picture) -> Result<String, TooLarge> {
    let link = |index: usize, card: String| match picture.cards[index].look {
        Look::Phase(_) => format!("<a href=\"#phase-{}\">{card}</a>\n", picture.cards[index].name),
        Look::Result => card,
    };
    let (svg, width) = svg::draw(picture, link)?;
    let phases = || picture.plan.phases.iter().zip(&picture.cards).enumerate();
    let panels: String = phases().map(|(index, (phase, card))| panel(picture, index, phase, card)).collect();
    let highlight = |name: &str| format!("body:has(#phase-{name}:target) [href=\"#phase-{name}\"]");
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
{STYLE}{} {{ --stroke: 4; }}
</style>
<main>
<h1>{title}</h1>
<p class="soft">{subtitle}. The phases of one stage can run together.</p>
<ol>
{stages}</ol>
<label><input type="checkbox"{fits}> Fit the picture to the width</label>
<div class="picture">{svg}</div>
</main>
<aside>
{panels}<section id="overview">
{}<p class="soft">Click a phase to see its prompt and schema.</p>
</section>
</aside>
</html>
"#,
        highlights.join(",\n"),
        paragraph(picture.plan.description.as_deref()),
        subtitle = picture.subtitle,
        stages = stages(picture),
        fits = if width <= WIDEST_TO_FIT { " checked" } else { "" },
    ))
}

fn stages(picture: &Picture) -> String {
    let link = |card: &Card| {
        let ((_, fill, border), name) = (card.look.style(), &card.name);
        let style = format!(
            "background: {fill}; border-color: {border}{}",
            if card.is_conditional { "; border-style: dashed" } else { "" }
        );
        format!("<a href=\"#phase-{name}\" style=\"{style}\"><strong>{name}</strong> {}</a>", card.headline)
    };
    let row = |(stage, cards): (usize, Vec<&Card>)| {
        let links: Vec<String> = cards.into_iter().map(link).collect();
        format!("<li><span class=\"soft\">Stage {}</span><div>{}</div></li>\n", stage + 1, links.join("\n"))
    };
    picture.stages().into_iter().map(row).collect()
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
        "<section id=\"phase-{name}\">\n<a href=\"#overview\">Close</a>\n<h2>{name}</h2>\n<p class=\"soft\">{}</p>\n{}<dl>\n{facts}</dl>\n\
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
