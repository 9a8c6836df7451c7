//! What each of a client's files should hold with testloop, and without.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::files::{Content, Files};
use super::skill_copies::SkillRecord;
use crate::base::types::{Problem, ProblemCode, Result};
use crate::front::setup::clients::{Client, Registration, Scope};

pub struct Plan<'a> {
    pub scope: Scope<'a>,
    pub files: Files,
    /// Skills that are not as testloop wrote them.
    pub kept: BTreeSet<PathBuf>,
}

impl Plan<'_> {
    pub fn installed_clients(&self) -> Result<Vec<Client>> {
        let mut installed = Vec::new();
        for client in Client::ALL {
            let record = SkillRecord::read(&self.files, &client.places(self.scope).skills, client)?;
            installed.extend(record.clients.get(&client));
        }
        Ok(installed)
    }

    pub fn add(&mut self, client: Client, registration: &Registration) -> Result<()> {
        let installed = self.installed_clients()?;
        for path in client.files(self.scope) {
            let before = self.files.read(&path)?;
            let original = match installed
                .iter()
                .any(|other| other.files(self.scope).contains(&path))
            {
                true => self.restored(client, &path, before.clone())?,
                false => before.clone(),
            };
            let edited = client.with_testloop(
                self.scope,
                &path,
                before.as_deref().unwrap_or_default(),
                registration,
            );
            let after = self.content_of(&path, edited)?;
            let needs_keeping = self.stripped(client, &path, after.as_deref())? != original;
            self.files.set(&path, after.or(original.clone()));
            self.files
                .keep_original(&path, original.filter(|_| needs_keeping));
        }
        self.plan_skills(client, |clients| _ = clients.insert(client))
    }

    pub fn remove(&mut self, client: Client) -> Result<()> {
        self.plan_skills(client, |clients| _ = clients.remove(&client))?;
        let others = self.installed_clients()?;
        for path in client.files(self.scope) {
            if others
                .iter()
                .all(|other| !other.files(self.scope).contains(&path))
            {
                let restored = self.restored(client, &path, self.files.read(&path)?)?;
                self.files.set(&path, restored);
                self.files.keep_original(&path, None);
            }
        }
        Ok(())
    }

    fn restored(&self, client: Client, path: &Path, present: Content) -> Result<Content> {
        let original = present
            .as_ref()
            .and_then(|text| self.files.original_of(path, text));
        match original {
            Some(text) => Ok(Some(text)),
            None if present
                .as_ref()
                .is_some_and(|text| text.contains("testloop")) =>
            {
                self.stripped(client, path, present.as_deref())
            }
            // A file that cannot be read is refused all the same.
            None => self
                .stripped(client, path, present.as_deref())
                .map(|_| present),
        }
    }

    fn stripped(&self, client: Client, path: &Path, text: Option<&str>) -> Result<Content> {
        self.content_of(
            path,
            client.without_testloop(self.scope, path, text.unwrap_or_default()),
        )
    }

    fn content_of(&self, path: &Path, edited: Result<String, String>) -> Result<Content> {
        let text = edited.map_err(|cause| {
            Problem::new(
                ProblemCode::BadConfig,
                format!("{} cannot be edited: {cause}", self.name_of(path)),
                "Correct it. Nothing was changed.",
            )
        })?;
        Ok((!text.is_empty()).then_some(text))
    }

    fn plan_skills(
        &mut self,
        client: Client,
        change: impl FnOnce(&mut BTreeSet<Client>),
    ) -> Result<()> {
        let folder = client.places(self.scope).skills;
        let mut record = SkillRecord::read(&self.files, &folder, client)?;
        change(&mut record.clients);
        self.kept.extend(record.plan(&mut self.files, &folder)?);
        Ok(())
    }

    /// A project's file goes by its path from the root.
    pub fn name_of(&self, path: &Path) -> String {
        let name = match self.scope {
            Scope::Project(root) => path.strip_prefix(root).unwrap_or(path),
            Scope::User(_) => path,
        };
        name.display().to_string()
    }
}
