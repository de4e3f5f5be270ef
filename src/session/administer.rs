//! ANALYZE TABLE, and ALTER SYSTEM's commands to servers.

use super::Run;
use crate::catalog::Table;
use crate::error::Result;
use crate::parser::{ServerCommand, TableName};

impl Run<'_> {
    pub(super) fn analyze(&mut self, name: &TableName) -> Result<()> {
        let mut table = Table::clone(&*self.table(name)?);
        table.refresh_statistics();
        table.sample();
        self.edit().put(table);
        Ok(())
    }

    pub(super) fn command_server(&mut self, server: usize, command: ServerCommand) -> Result<()> {
        self.catalog.servers.check(server)?;
        let database = self.session.database.clone();
        match command {
            ServerCommand::Delay(micros) => database.0.cluster.set_delay(server, micros),
            ServerCommand::Start | ServerCommand::Stop => {
                let running = matches!(command, ServerCommand::Start);
                self.edit().servers.set_running(server, running)?;
                database.0.cluster.set_running(server, running);
            }
        }
        Ok(())
    }
}
