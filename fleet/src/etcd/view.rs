//! A server's copy of the fleet's keys.

use std::collections::BTreeMap;

use etcd_client::{Client, Event, EventType, GetOptions, KeyValue};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{EtcdError, timed};
use crate::assignment::Assignment;
use crate::{Member, Membership};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    format: u32,
    #[serde(flatten)]
    value: T,
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    let format = FORMAT;
    serde_json::to_vec(&Stored { format, value }).expect("plain data")
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let stored: Stored<T> = serde_json::from_slice(bytes).ok()?;
    (stored.format == FORMAT).then_some(stored.value)
}

struct Entry {
    member: Member,
    /// The revision that made its key.
    created: i64,
    /// Its key is gone, but it is still counted in until [`View::forget_departed`].
    has_departed: bool,
}

pub(super) struct View {
    /// What the watched keys start with.
    pub(super) root: String,
    entries: BTreeMap<Vec<u8>, Entry>,
    pub(super) assignment: Assignment,
    /// The revision that last changed the assignment, or zero if there is none.
    pub(super) assigned: i64,
}

impl View {
    pub(super) fn new(prefix: &str) -> Self {
        Self {
            root: format!("{prefix}/fleet/"),
            entries: BTreeMap::new(),
            assignment: Assignment::default(),
            assigned: 0,
        }
    }

    pub(super) fn key_of(&self, member: &Member) -> String {
        let (root, role, id) = (&self.root, member.service.role(), member.id);
        format!("{root}members/{role}/{id}")
    }

    pub(super) fn cells_key(&self) -> String {
        format!("{}cells", self.root)
    }

    /// Reads every key, and returns the revision that they are of.
    pub(super) async fn load(&mut self, client: &mut Client) -> Result<i64, EtcdError> {
        let everything = Some(GetOptions::new().with_prefix());
        let found = timed(client.get(self.root.as_str(), everything)).await?;
        (self.entries.values_mut()).for_each(|entry| entry.has_departed = true);
        // An etcd that has lost its data is given back the assignment that the servers hold.
        self.assigned = 0;
        found.kvs().iter().try_for_each(|pair| self.put(pair))?;
        Ok(found.header().map_or(0, |header| header.revision()))
    }

    pub(super) fn apply(&mut self, event: &Event) -> Result<(), EtcdError> {
        match (event.event_type(), event.kv()) {
            (EventType::Put, Some(pair)) => return self.put(pair),
            (EventType::Delete, Some(pair)) if pair.key() == self.cells_key().as_bytes() => {
                self.assigned = 0;
            }
            (EventType::Delete, Some(pair)) => {
                let entry = self.entries.entry(pair.key().to_vec());
                entry.and_modify(|entry| entry.has_departed = true);
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn put(&mut self, pair: &KeyValue) -> Result<(), EtcdError> {
        if pair.key() == self.cells_key().as_bytes() {
            self.assignment = decode(pair.value()).ok_or(EtcdError::Format)?;
            self.assigned = pair.mod_revision();
            return Ok(());
        }
        // A role that this version does not know is none of its concern. Nor may a server pass as
        // another, which etcd can forbid only by key.
        let member = decode(pair.value());
        if let Some(member) = member.filter(|member| self.key_of(member).as_bytes() == pair.key()) {
            let entry = Entry {
                member,
                created: pair.create_revision(),
                has_departed: false,
            };
            self.entries.insert(pair.key().to_vec(), entry);
        }
        Ok(())
    }

    /// Returns whether there were any.
    pub(super) fn forget_departed(&mut self) -> bool {
        let before = self.entries.len();
        self.entries.retain(|_, entry| !entry.has_departed);
        self.entries.len() != before
    }

    /// The members whose keys exist, each with the revision that made its key.
    pub(super) fn present(&self) -> impl Iterator<Item = (&Member, i64)> {
        let entries = self.entries.values().filter(|entry| !entry.has_departed);
        entries.map(|entry| (&entry.member, entry.created))
    }

    /// No key can be made with an earlier revision, so the leader leads until its own key goes.
    pub(super) fn leader(&self) -> Option<(&Member, i64)> {
        self.present()
            .filter(|(member, _)| member.is_world_server())
            .min_by_key(|&(_, created)| created)
    }

    pub(super) fn membership(&self) -> Membership {
        let members = self.entries.values().map(|entry| entry.member.clone());
        self.assignment.membership(members.collect())
    }
}

#[cfg(test)]
mod tests {
    use myriad_proto::token::BootId;
    use myriad_proto::{CellId, Epoch, ServerId};

    use super::*;
    use crate::Owner;

    #[test]
    fn values_of_format_1_are_read_and_later_formats_are_not() {
        let member = r#"{"format":1,"id":3,"role":"world-server","address":"10.0.0.3:7400",
            "feed":"10.0.0.3:7401","admin":"10.0.0.3:7409","boot":18446744073709551615,
            "draining":false,"world":null,"added later":0}"#;
        let cells = r#"{"format":1,"runs":[[1,{"server":3,"boot":9,"epoch":4}],
            [2,{"server":3,"boot":18446744073709551615,"epoch":5,"predecessor":1}]]}"#;
        let members: [Member; 1] = [decode(member.as_bytes()).unwrap()];
        assert_eq!(members[0].boot, BootId(u64::MAX));
        assert_eq!(decode(&encode(&members[0])), Some(members[0].clone()));
        let assignment: Assignment = decode(cells.as_bytes()).unwrap();
        let (server, epoch) = (ServerId(3), Epoch(5));
        assert_eq!(
            Vec::from_iter(assignment.membership(members.into()).owners),
            [1, 2].map(|cell| (CellId(cell), Owner { server, epoch }))
        );
        let later = cells.replace("\"format\":1", "\"format\":2");
        assert_eq!(decode::<Assignment>(later.as_bytes()), None);
    }
}
