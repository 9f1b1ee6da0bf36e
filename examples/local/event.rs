//! A CloudFormation request, read from a file.

use std::fmt;
use std::path::Path;

use serde_json::Value;

use crate::support::{SERVICE_STRATEGY, SETTINGS};

#[derive(Clone, Debug)]
pub struct Event {
    file: String,
    pub json: Value,
}

impl Event {
    /// The error is one line, which names the file.
    pub fn read(path: &Path) -> Result<Self, String> {
        let complain = |problem: String| format!("{}: {problem}", path.display());
        let bytes = std::fs::read(path).map_err(|error| complain(error.to_string()))?;
        // This follows a byte order mark, as Notepad and PowerShell write one.
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let mut json: Value =
            serde_json::from_str(&text).map_err(|error| complain(format!("not valid JSON: {error}")))?;
        if let Some(Value::String(verb)) = json.get_mut("RequestType") {
            *verb = cluster_capacity_providers::custom_resource::request::request_type(verb);
        }
        let event = Self { file: path.file_name().unwrap_or_default().display().to_string(), json };
        let required = ["RequestType", "StackId", "RequestId", "LogicalResourceId", "ResourceType"];
        match required.iter().find(|field| event.text(field).is_empty()) {
            Some(field) => Err(complain(format!("not a CloudFormation request: it has no {field}"))),
            None => Ok(event),
        }
    }

    pub fn text(&self, field: &str) -> &str {
        self.json[field].as_str().unwrap_or_default()
    }

    pub fn is(&self, request_type: &str) -> bool {
        self.text("RequestType") == request_type
    }

    pub fn properties(&self) -> &Value {
        &self.json["ResourceProperties"]
    }

    /// Whether it is for the resource that attaches and drains, under either of its type names.
    pub fn is_for_providers(&self) -> bool {
        ![SETTINGS, SERVICE_STRATEGY].contains(&self.text("ResourceType"))
    }

    /// The stack and the logical id.
    pub fn resource(&self) -> (String, String) {
        (self.text("StackId").into(), self.text("LogicalResourceId").into())
    }

    /// The Create that must have come before this Update or Delete.
    pub fn earlier_create(&self) -> Self {
        let mut create = self.clone();
        let fields = create.json.as_object_mut().expect("it has fields, so it is an object");
        fields.remove("PhysicalResourceId");
        if let Some(old) = fields.remove("OldResourceProperties") {
            fields.insert("ResourceProperties".into(), old);
        }
        create.json["RequestType"] = "Create".into();
        create.json["RequestId"] = format!("before-{}", self.text("RequestId")).into();
        create
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [request, name, kind] =
            ["RequestType", "LogicalResourceId", "ResourceType"].map(|f| self.text(f));
        write!(f, "{}: {request} {name} ({kind})", self.file)
    }
}
