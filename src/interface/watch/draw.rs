//! One frame. Only the rows in sight are built, and a small window shows the list or the transcript but not both.

use console::measure_text_width;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::Paragraph;

use super::rows;
use super::view::{Dialog, Row, View};
use crate::interface::view::terminal::one_line;
use crate::interface::view::transcript;

const LOWEST_FOR_BOTH: u16 = 14;
const KEYS: &str =
    "q leave  s steer  x abort  X abort run  enter transcript  n running  d dropped  tab phase  f follow";
const ZOOMED_KEYS: &str = "q back  s steer  x abort  ↑↓ scroll  g start  G end";

pub(super) fn draw(frame: &mut Frame, view: &mut View) {
    let (line, message_height) = (Constraint::Length(1), Constraint::Length(view.message.is_some().into()));
    let [header, body, message, footer] =
        Layout::vertical([line, Constraint::Fill(1), message_height, line]).areas(frame.area());
    frame.render_widget(one_line(view.message.as_deref().unwrap_or_default()).yellow(), message);
    frame.render_widget(rows::totals(&view.overview, &view.journal.folder.id), header);
    let list_height = match body.height {
        _ if view.is_zoomed => 0,
        height @ ..LOWEST_FOR_BOTH => height,
        height => (height / 2).min(view.rows.len().try_into().unwrap_or(u16::MAX)),
    };
    let [list, title, pane] =
        Layout::vertical([Constraint::Length(list_height), Constraint::Max(1), Constraint::Fill(1)]).areas(body);
    view.page = usize::from(if view.is_zoomed { pane.height } else { list.height });
    draw_list(frame, view, list);
    let heading = view
        .attempt()
        .map_or("Select an agent to see its transcript.".to_owned(), |it| transcript::heading(&view.overview, it));
    frame.render_widget(Paragraph::new(one_line(&heading)).reversed(), title);
    frame.render_widget(Paragraph::new(view.pane.in_sight(pane.width.into(), pane.height.into())), pane);
    draw_footer(frame, view, footer);
}

fn draw_list(frame: &mut Frame, view: &mut View, area: Rect) {
    let height = usize::from(area.height).max(1);
    view.top = view
        .top
        .clamp((view.selected + 1).saturating_sub(height), view.selected)
        .min(view.rows.len().saturating_sub(height));
    let line = |(at, &Row { phase, attempt }): (usize, &Row)| {
        let line = attempt.map_or_else(
            || rows::phase(&view.overview, phase),
            |id| rows::agent(&view.overview, &view.overview.attempts[id]),
        );
        let marker = if at == view.selected { "› ".bold() } else { "  ".into() };
        Line::from_iter([marker].into_iter().chain(line)).style(if at == view.selected {
            Style::new().bold()
        } else {
            Style::new()
        })
    };
    frame.render_widget(
        Paragraph::new(view.rows.iter().enumerate().skip(view.top).take(height).map(line).collect::<Vec<_>>()),
        area,
    );
}

fn draw_footer(frame: &mut Frame, view: &View, area: Rect) {
    let line = match &view.dialog {
        Some(Dialog::Steer { agent, text }) => {
            let typed = one_line(&format!("Steer {agent}: {text}"));
            // The end of what is typed stays in sight.
            let width = u16::try_from(measure_text_width(&typed)).unwrap_or(u16::MAX);
            let hidden = width.saturating_sub(area.width.saturating_sub(1));
            frame.set_cursor_position((area.x + width - hidden, area.y));
            return frame.render_widget(Paragraph::new(typed).scroll((0, hidden)), area);
        }
        Some(Dialog::Abort(agent)) => {
            one_line(&format!("Abort {}? y/n", agent.as_deref().unwrap_or("the run"))).yellow().bold()
        }
        None => if view.is_zoomed { ZOOMED_KEYS } else { KEYS }.dim(),
    };
    frame.render_widget(line, area);
}
