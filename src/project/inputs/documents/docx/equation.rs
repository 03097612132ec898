//! An equation on one line, as people type it.

use roxmltree::Node;

use super::xml::{attribute, child, is};

const MAX_DEPTH: usize = 32;

pub(super) fn text(equation: Node) -> String {
    inside(equation, 0).split_whitespace().collect::<Vec<_>>().join(" ").replace("( ", "(").replace(" )", ")")
}

fn inside(node: Node, depth: usize) -> String {
    if depth > MAX_DEPTH { "…".to_owned() } else { node.children().map(|it| element(it, depth + 1)).collect() }
}

/// Spaces keep what stands above or below the line apart from its neighbours: 2½ isn't 21/2.
fn element(node: Node, depth: usize) -> String {
    let name = node.tag_name().name();
    let setting = |key: &str| attribute(child(child(node, &format!("{name}Pr"))?, key)?, "val");
    let part = |name: &str| child(node, name).map(|it| inside(it, depth)).unwrap_or_default();
    let marked = |mark: &str, name: &str| {
        Some(part(name)).filter(|it| !it.is_empty()).map(|it| format!("{mark}{}", grouped(&it))).unwrap_or_default()
    };
    let each = |name: &str, separator: &str| {
        node.children().filter(|it| is(*it, name)).map(|it| element(it, depth)).collect::<Vec<_>>().join(separator)
    };
    match name {
        "t" => node.text().unwrap_or_default().to_owned(),
        "del" | "moveFrom" => String::new(),
        "d" => {
            let [begin, separator, end] =
                [("begChr", "("), ("sepChr", "|"), ("endChr", ")")].map(|(key, usual)| setting(key).unwrap_or(usual));
            format!("{begin}{}{end}", each("e", separator))
        }
        "f" if setting("type") == Some("noBar") => format!("{} choose {}", part("num"), part("den")),
        "f" => format!(" {}/{} ", grouped(&part("num")), grouped(&part("den"))),
        "sSub" | "sSup" | "sSubSup" => format!("{}{}{} ", part("e"), marked("_", "sub"), marked("^", "sup")),
        "sPre" => format!(" {}{} {}", marked("_", "sub"), marked("^", "sup"), part("e")),
        "limLow" => format!("{}{} ", part("e"), marked("_", "lim")),
        "limUpp" => format!("{}{} ", part("e"), marked("^", "lim")),
        "nary" => {
            format!("{}{}{} {} ", setting("chr").unwrap_or("∫"), marked("_", "sub"), marked("^", "sup"), part("e"))
        }
        "rad" => match part("deg") {
            degree if degree.is_empty() => format!("{} ", marked("√", "e")),
            degree => format!(" root({degree}, {})", part("e")),
        },
        "func" => format!(" {} {} ", part("fName"), part("e")),
        "acc" => part("e") + setting("chr").unwrap_or("\u{302}"),
        "bar" => format!(" bar({})", part("e")),
        "m" => each("mr", "; "),
        "mr" => each("e", ", "),
        "eqArr" => each("e", "; "),
        _ => inside(node, depth),
    }
}

/// In brackets, unless it is one number or one letter.
fn grouped(text: &str) -> String {
    let text = text.trim();
    let is_single = text.chars().count() == 1 || text.chars().all(|it| it.is_ascii_digit() || it == '.');
    if is_single { text.to_owned() } else { format!("({text})") }
}
