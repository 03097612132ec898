//! `ultra --help`, with the commands in groups. clap has only one heading for them all.

use clap::Command;

const GROUPS: [(&str, &[&str]); 8] = [
    ("Write a workflow", &["new", "check", "plan", "explain", "schema"]),
    ("Run it", &["run", "resume", "watch", "steer", "abort"]),
    ("Read the results", &["runs", "show"]),
    ("Change a repository", &["diff", "undo"]),
    ("Label a table", &["eval", "compare"]),
    ("See what is here", &["doctor", "models", "tools", "extensions"]),
    ("Add Ultra to other tools", &["setup", "mcp", "guide", "lsp", "completions", "manual"]),
    ("Serve", &["app", "worker"]),
];

const START: &str = "  ultra run review main...HEAD                        Review a change
  ultra run fix 'TASK' --lines files=todo.txt         Change a repository
  ultra run SPEC --arg rows=@in.xlsx -o out.xlsx      Label a table";

pub(super) fn with_groups(command: Command) -> Command {
    let (header, literal) = (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut text = format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{header}Examples:{header:#}\n{START}\n");
    for (title, names) in GROUPS {
        text += &format!("\n{header}{title}:{header:#}\n");
        for name in names {
            let about = command.find_subcommand(name).and_then(Command::get_about).expect("each has its line");
            text += &format!("  {literal}{name:<13}{literal:#}{about}\n");
        }
    }
    command.help_template(format!("{text}\n{header}Options:{header:#}\n{{options}}{{after-help}}"))
}
