//! What a request asks for, with nothing left of the JSON that it came in.

use crate::model::spec::{
    ClusterRef, Parsed, Previous, ProvidersSpec, ServiceRef, ServiceSpec, SettingsSpec,
};
use crate::stored::id::PhysicalId;

pub enum Command {
    Providers(Verb<ClusterRef, ProvidersSpec>),
    Settings(Verb<String, SettingsSpec>),
    Service(Verb<ServiceRef, ServiceSpec>),
    /// Its type, or its kind of request, is not known. Holds the message.
    Unknown(String),
    /// The Delete of a resource whose type was refused.
    NeverCreated,
}

pub enum Verb<Target, Spec> {
    /// A Create, or with what it starts from, an Update.
    Apply(Parsed<Target, Spec>, Option<Previous<Target, Spec>>),
    /// The properties only hint at where the claims are. No id is one that CloudFormation invented.
    Delete(Parsed<Target, Spec>, Option<PhysicalId>),
}
