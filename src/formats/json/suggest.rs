//! Guesses a mapping from the keys of a message that nothing could read.

use super::parts::holds_time;
use super::tree::Json;
use crate::formats::words;
use crate::model::Name;

const MOST_LEAVES: usize = 64;
const MOST_FIELDS: usize = 8;
const LONGEST_PATH: usize = 100;

/// The members that hold no others, each with its path.
#[derive(Default)]
struct Leaves<'a>(Vec<(String, Json<'a>)>);

impl<'a> Leaves<'a> {
    fn collect(&mut self, json: Json<'a>, prefix: &str) {
        for member in json
            .members()
            .filter(|member| prefix.len() + member.key().len() < LONGEST_PATH)
        {
            if self.0.len() == MOST_LEAVES {
                return;
            }
            let path = format!("{prefix}{}", member.key());
            if member.is_object() {
                self.collect(member, &(path + "."));
            } else if !member.is_array() {
                self.0.push((path, member));
            }
        }
    }

    fn take_if(&mut self, test: &dyn Fn(Json<'a>) -> bool) -> Option<String> {
        let index = self.0.iter().position(|(_, leaf)| test(*leaf))?;
        Some(self.0.remove(index).0)
    }

    fn take_named(&mut self, names: &[&str], endings: &[&str]) -> Option<String> {
        self.take_if(&|leaf| {
            let key = leaf.key().to_ascii_lowercase();
            names.contains(&&key[..]) || endings.iter().any(|ending| key.ends_with(ending))
        })
    }
}

/// A line of TOML.
pub fn mapping_for(message: Json<'_>, topic: Name<'_>) -> String {
    let list = message
        .members()
        .find(|member| member.item(0).is_some_and(Json::is_object));
    let mut leaves = Leaves::default();
    for object in list
        .and_then(|list| list.item(0))
        .into_iter()
        .chain([message])
    {
        leaves.collect(object, "");
    }
    let time = leaves.take_if(&holds_time);
    let received = leaves.take_if(&|leaf| words::is_arrival_name(leaf.key()));
    let quality = leaves.take_named(&["q", "quality", "qual"], &[]);
    let mut source = leaves.take_named(
        &["dev", "site", "host", "station", "topic"],
        &["source", "device", "device_id", "deviceid", "gateway"],
    );
    let value = leaves.take_named(&["v", "val", "value", "reading"], &[]);
    let channel = value.as_ref().and_then(|_| {
        leaves.take_named(
            &["id", "key", "sensor", "metric", "point"],
            &["channel", "tag", "name"],
        )
    });
    if source.is_none() && channel.is_none() && topic == Name::default() {
        let text = leaves.take_if(&|leaf| leaf.as_str().is_some());
        source = Some(text.unwrap_or("=my-source".into()));
    }
    let is_number =
        |(_, leaf): &&(String, Json<'_>)| leaf.as_f64().is_some() || leaf.as_bool().is_some();
    let numbers = leaves.0.iter().filter(is_number).take(MOST_FIELDS);
    let fields: Vec<_> = numbers
        .map(|(path, leaf)| format!("{:?} = {path:?}", leaf.key()))
        .collect();
    let has_fields = value.is_none() && !fields.is_empty();

    let paths = [
        ("each", list.map(|list| list.key().to_owned())),
        ("source", source),
        ("channel", channel),
        ("time", time),
        ("quality", quality),
        ("received", received),
        ("value", value),
    ];
    let mut settings: Vec<_> = paths
        .into_iter()
        .filter_map(|(key, path)| Some(format!("{key} = {:?}", path?)))
        .collect();
    if has_fields {
        settings.push(format!("fields = {{ {} }}", fields.join(", ")));
    }
    format!("mapping = {{ {} }}", settings.join(", "))
}
