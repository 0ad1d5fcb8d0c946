//! `oatmill completions` and `oatmill man`, which both describe the command line.

use std::io::Write;
use std::process::ExitCode;

use clap_complete::Shell;
use clap_mangen::Man;

use super::terminal;

/// Print a script that completes oatmill's commands and options in a shell
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  oatmill completions bash > ~/.local/share/bash-completion/completions/oatmill"
)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        // The generator panics if it cannot write, as when its reader has had enough.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut super::interface(), "oatmill", &mut script);
        print(&script)
    }
}

/// Print the manual page, with every command's options
#[derive(clap::Args)]
#[command(after_help = "Example:\n  oatmill man > ~/.local/share/man/man1/oatmill.1")]
pub struct ManPage {}

impl ManPage {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let mut interface = super::interface().disable_help_subcommand(true);
        interface.build();
        let (mut page, main) = (Vec::new(), Man::new(interface.clone()));
        main.render_title(&mut page)?;
        main.render_name_section(&mut page)?;
        main.render_synopsis_section(&mut page)?;
        main.render_options_section(&mut page)?;
        for command in interface.get_subcommands() {
            // Clap makes a page for each command. Here its sections become parts of one section.
            let (mut parts, own) = (Vec::new(), Man::new(command.clone()));
            own.render_synopsis_section(&mut parts)?;
            own.render_description_section(&mut parts)?;
            own.render_options_section(&mut parts)?;
            if command.get_after_help().is_some() {
                own.render_extra_section(&mut parts)?;
            }
            writeln!(page, ".SH \"OATMILL {}\"", command.get_name().to_uppercase())?;
            page.extend(String::from_utf8(parts)?.replace("\n.SH ", "\n.SS ").bytes());
        }
        main.render_extra_section(&mut page)?;
        main.render_version_section(&mut page)?;
        print(&page)
    }
}

fn print(text: &[u8]) -> anyhow::Result<ExitCode> {
    let mut out = terminal::stdout();
    out.write_all(text)?;
    out.flush()?;
    Ok(ExitCode::SUCCESS)
}
