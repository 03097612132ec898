//! Finds things in a document's XML, whatever their namespace.

use roxmltree::Node;

pub(super) fn outermost<'a, 'x>(root: Node<'a, 'x>, names: &'static [&str]) -> impl Iterator<Item = Node<'a, 'x>> {
    let is_named = |node: &Node| names.contains(&node.tag_name().name());
    walk(root, move |node| !is_named(node)).filter(is_named)
}

pub(super) fn walk<'a, 'x>(root: Node<'a, 'x>, enters: impl Fn(&Node) -> bool) -> impl Iterator<Item = Node<'a, 'x>> {
    edges(root, enters).filter_map(|(node, is_end)| (!is_end).then_some(node))
}

/// Each node at its start, and with `true` at its end. They come in the order of the text, without properties, what was
/// deleted or moved away, and a drawing's second copy.
pub(super) fn edges<'a, 'x>(
    root: Node<'a, 'x>,
    enters: impl Fn(&Node) -> bool,
) -> impl Iterator<Item = (Node<'a, 'x>, bool)> {
    let shown = |parent: Node<'a, 'x>| {
        let is_shown = |it: &Node| !["pPr", "del", "moveFrom", "Fallback"].contains(&it.tag_name().name());
        parent.children().rev().filter(is_shown).map(|it| (it, false))
    };
    let mut ahead: Vec<(Node, bool)> = shown(root).collect();
    std::iter::from_fn(move || {
        let (node, is_end) = ahead.pop()?;
        if !is_end && enters(&node) {
            ahead.extend([(node, true)].into_iter().chain(shown(node)));
        }
        Some((node, is_end))
    })
}

pub(super) fn child<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    node.children().find(|child| child.tag_name().name() == name)
}

pub(super) fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

pub(super) fn is(node: Node, name: &str) -> bool {
    node.tag_name().name() == name
}

pub(super) fn is_on(switch: Node) -> bool {
    !matches!(attribute(switch, "val"), Some("0" | "false" | "off"))
}

pub(super) fn number(node: Node, name: &str) -> Option<usize> {
    attribute(child(node, name)?, "val")?.parse().ok()
}
