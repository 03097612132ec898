//! Finds things in a document's XML, whatever their namespace.

use roxmltree::Node;

pub(super) fn outermost<'a, 'x>(root: Node<'a, 'x>, names: &'static [&str]) -> impl Iterator<Item = Node<'a, 'x>> {
    let is_named = |node: &Node| names.contains(&node.tag_name().name());
    walk(root, move |node| !is_named(node)).filter(is_named)
}

/// In the order of the text, without properties, what was deleted or moved away, and a drawing's second copy.
pub(super) fn walk<'a, 'x>(root: Node<'a, 'x>, enters: impl Fn(&Node) -> bool) -> impl Iterator<Item = Node<'a, 'x>> {
    let shown = |parent: Node<'a, 'x>| {
        parent.children().rev().filter(|it| !["pPr", "del", "moveFrom", "Fallback"].contains(&it.tag_name().name()))
    };
    let mut ahead: Vec<Node> = shown(root).collect();
    std::iter::from_fn(move || {
        let node = ahead.pop()?;
        if enters(&node) {
            ahead.extend(shown(node));
        }
        Some(node)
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
