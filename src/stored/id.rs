//! Short hashes, and the physical ids that are made of them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use strum::{Display, EnumString};

use crate::stored::tags::{read_flag, write_flag};

const ENDING: [&str; 2] = ["refused", "failed"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Providers,
    Settings,
    Service,
}

impl Kind {
    pub fn resource_type(self) -> &'static str {
        match self {
            Self::Providers => "Custom::ClusterCapacityProviders",
            Self::Settings => "Custom::CapacityProviderSettings",
            Self::Service => "Custom::ServiceCapacityProviderStrategy",
        }
    }
}

fn sha256<'a>(parts: impl IntoIterator<Item = &'a str>) -> [u8; 32] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    hash.finalize().into()
}

/// 48 bits of SHA-256, written as 12 hex digits. Stands for a name that is too long for a tag.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(u64);

impl Digest {
    pub fn of<'a>(parts: impl IntoIterator<Item = &'a str>) -> Self {
        Self(sha256(parts)[..6].iter().fold(0, |number, byte| number << 8 | u64::from(*byte)))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:012x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let is_digest = text.len() == 12 && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
        u64::from_str_radix(text, 16).ok().filter(|_| is_digest).map(Self).ok_or(())
    }
}

/// Six characters that tell one name from the few others in a list.
pub fn nickname(name: &str) -> String {
    data_encoding::BASE64URL_NOPAD.encode(&sha256([name]))[..6].to_owned()
}

/// One resource of one stack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Holder {
    pub stack: Digest,
    pub resource: Digest,
}

impl Holder {
    pub fn new(stack_id: &str, logical_id: &str) -> Self {
        Self { stack: Digest::of([stack_id]), resource: Digest::of([logical_id]) }
    }
}

/// A resource as it is between two replacements.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Generation {
    pub kind: Kind,
    pub digest: Digest,
    /// The cluster, the provider, or `cluster/service`. A Delete finds its claims from this alone.
    pub target: String,
}

impl Generation {
    /// `providers` must be sorted, so that their order in the template doesn't matter.
    pub fn new<'a>(
        kind: Kind,
        holder: Holder,
        target: &str,
        providers: impl IntoIterator<Item = &'a String>,
    ) -> Self {
        let head = format!("{kind} {} {} {target}", holder.stack, holder.resource);
        let parts: Vec<&str> = providers.into_iter().map(String::as_str).collect();
        let digest = Digest::of([head.as_str()].into_iter().chain(parts));
        Self { kind, digest, target: target.to_owned() }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PhysicalId {
    Generation(Generation),
    /// The answer to a failed Create. Its Delete undoes what that one request claimed.
    FailedCreate {
        request: Digest,
        /// If not, its Delete needn't fail for being unable to look.
        has_written: bool,
    },
}

impl PhysicalId {
    /// `None` for any other text, such as the id that CloudFormation invents for a cancelled Create.
    pub fn parse(text: &str) -> Option<Self> {
        match text.split(':').collect::<Vec<_>>()[..] {
            ["v1", ending, request] => Some(Self::FailedCreate {
                request: request.parse().ok()?,
                has_written: read_flag(ending, ENDING)?,
            }),
            ["v1", kind, digest, target] if target.split('/').all(is_name) => {
                let (kind, digest) = (kind.parse().ok()?, digest.parse().ok()?);
                Some(Self::Generation(Generation { kind, digest, target: target.to_owned() }))
            }
            _ => None,
        }
    }

    pub fn generation(&self) -> Option<&Generation> {
        match self {
            Self::Generation(generation) => Some(generation),
            Self::FailedCreate { .. } => None,
        }
    }
}

impl fmt::Display for PhysicalId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Generation(Generation { kind, digest, target }) => write!(f, "v1:{kind}:{digest}:{target}"),
            Self::FailedCreate { request, has_written } => {
                write!(f, "v1:{}:{request}", write_flag(*has_written, ENDING))
            }
        }
    }
}

/// Whether ECS allows `text` as the name of a cluster, provider or service.
pub fn is_name(text: &str) -> bool {
    (1..=255).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
}

/// The last part of an ECS ARN. A bare name is returned whole.
pub fn name_in(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

/// The stack's name, made safe for a tag.
pub fn stack_name(stack_id: &str) -> String {
    let name = stack_id.split('/').nth(1).unwrap_or(stack_id);
    let safe: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(128).collect();
    if safe.is_empty() { "unnamed".to_owned() } else { safe }
}
