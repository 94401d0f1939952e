//! OPC UA PubSub JSON, and OPC Publisher's older "samples".

use super::parts;
use super::tree::Json;
use crate::formats::{Decoder, words};
use crate::model::{
    Dialect, EventTime, Grade, Input, MOST_CHANNELS, Name, Observation, Quality, Result, Scope,
    Sink, excerpt,
};
use crate::refuse;

/// The built-in types from Boolean to Double, whose values can be drawn.
const NUMERIC_TYPES: std::ops::RangeInclusive<i64> = 1..=11;
const STATUS_CODE_TYPE: i64 = 19;
const VARIANT_TYPE: i64 = 24;
const ENUMERATION_TYPE: i64 = 29;

pub fn recognises(message: Json<'_>) -> bool {
    let kind = message.get("MessageType").and_then(Json::as_str);
    kind.is_some_and(|kind| kind.starts_with("ua-"))
        || message.get("Payload").is_some_and(Json::is_object)
        || message.get("Messages").is_some() && message.get("PublisherId").is_some()
        || message.get("NodeId").is_some() && message.get("Value").is_some()
}

pub fn read(
    decoder: &mut Decoder,
    message: Json<'_>,
    topic: Name<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let text = |key| parts::text(message.get(key), key).ok().flatten();
    if let Some(value) = message.get("Value")
        && let Some(node) = text("DisplayName").or_else(|| text("NodeId"))
    {
        let source = text("ApplicationUri").or_else(|| text("EndpointUrl"));
        let source = source.as_deref().unwrap_or("opcua").trim_end_matches('/');
        let set = DataSet::new(decoder, source, &Header::of(message), sink)?;
        // A sample that repeats a value is OPC Publisher's heartbeat.
        if set.is_on_change && set.can_be_dated {
            set.send_heartbeat(sink);
        }
        set.send_field(decoder, &node, value, sink);
        return Ok(());
    }
    let publisher = text("PublisherId");
    let publisher = publisher.as_deref().or(topic.source).unwrap_or("opcua");
    // With no DataSetMessage headers, the writer's name moves to the NetworkMessage.
    let writer = message.get("DataSetWriterName");
    match message.given("Messages") {
        Some(sets) if sets.is_array() => {
            parts::each(sets.items(), sink, |set, sink| {
                read_data_set(decoder, publisher, writer, set, sink)
            });
            Ok(())
        }
        Some(set) => read_data_set(decoder, publisher, writer, set, sink),
        None => read_data_set(decoder, publisher, writer, message, sink),
    }
}

/// The members of a DataSetMessage, found in one pass.
#[derive(Default)]
struct Header<'a> {
    kind: &'a str,
    writer_id: Option<Json<'a>>,
    writer_name: Option<Json<'a>>,
    timestamp: Option<Json<'a>>,
    status: Option<Json<'a>>,
    payload: Option<Json<'a>>,
}

impl<'a> Header<'a> {
    #[inline]
    fn of(set: Json<'a>) -> Self {
        let mut header = Self::default();
        for member in set.members().filter(|member| !member.is_null()) {
            match member.key_bytes() {
                b"MessageType" => header.kind = member.as_str().unwrap_or_default(),
                b"DataSetWriterId" => header.writer_id = Some(member),
                b"DataSetWriterName" => header.writer_name = Some(member),
                b"Timestamp" => header.timestamp = Some(member),
                b"Status" | b"StatusCode" => header.status = Some(member),
                b"Payload" => header.payload = Some(member),
                _ => {}
            }
        }
        header
    }

    fn is_switched_off(&self) -> bool {
        self.payload
            .or(self.writer_id)
            .or(self.writer_name)
            .is_none()
            && !self.kind.starts_with("ua-")
    }
}

/// Each writer is a source of its own, as it has its own keep-alives and its own field names.
fn read_data_set(
    decoder: &mut Decoder,
    publisher: &str,
    outer_writer: Option<Json<'_>>,
    set: Json<'_>,
    sink: &mut dyn Sink,
) -> Result<()> {
    let mut header = Header::of(set);
    if header.is_switched_off() {
        // Every member is a field, even one named `Status`.
        header = Header {
            payload: Some(set),
            ..Header::default()
        };
    }
    let is_data = matches!(
        header.kind,
        "ua-data" | "ua-keyframe" | "ua-deltaframe" | "ua-event" | "ua-keepalive"
    );
    if header.kind.starts_with("ua-") && !is_data {
        // Metadata, status and discovery messages carry no readings.
        return Ok(());
    }
    let writer = header.writer_id.or(header.writer_name).or(outer_writer);
    let source = match parts::text(writer, "DataSetWriterId")? {
        Some(writer) => [publisher, ".", &writer].concat(),
        None => publisher.into(),
    };
    let set = DataSet::new(decoder, &source, &header, sink)?;
    let payload = header.payload.filter(|payload| payload.is_object());
    if payload.is_none() && (header.payload.is_some() || header.kind == "ua-data") {
        words::fail_source(&source, Observation::unreadable(set.sent), sink);
        refuse!("an OPC UA data set needs an object of fields as its `Payload`");
    }
    let mut fields = payload.into_iter().flat_map(Json::members).peekable();
    if set.has_failed() {
        let failure = Observation {
            grade: set.status.clone(),
            ..Observation::unreadable(set.sent)
        };
        words::fail_source(&source, failure, sink);
    } else if set.can_be_dated || fields.peek().is_none() {
        set.send_heartbeat(sink);
    }
    for field in fields {
        set.send_field(decoder, field.key(), field, sink);
    }
    Ok(())
}

/// What holds for all the fields of one message.
struct DataSet<'a> {
    source: &'a str,
    sent: Option<EventTime>,
    /// In a file, a message with no time of its own is placed only by those of its fields.
    can_be_dated: bool,
    status: Grade<'static>,
    is_on_change: bool,
    /// It carries each field's last change, however old, and vouches that this still holds.
    is_key_frame: bool,
}

impl<'a> DataSet<'a> {
    fn new(
        decoder: &Decoder,
        source: &'a str,
        header: &Header<'_>,
        sink: &mut dyn Sink,
    ) -> Result<Self> {
        let sent = instant(decoder, header.timestamp);
        let status = grade(header.status);
        if sent.is_err() || status.is_err() {
            words::fail_source(
                source,
                Observation::unreadable(sent.clone().unwrap_or_default()),
                sink,
            );
        }
        let is_on_change = header.kind != "ua-event" && decoder.config.heartbeat(source).is_some();
        Ok(Self {
            source,
            can_be_dated: !decoder.is_for_file || sent != Ok(None),
            sent: sent?,
            status: status?,
            is_on_change,
            is_key_frame: is_on_change && header.kind == "ua-keyframe",
        })
    }

    /// Whether the publisher says that its values are no longer being updated.
    fn has_failed(&self) -> bool {
        let status = self.status.status.as_deref();
        self.status.quality == Quality::Bad
            || status.is_some_and(|name| name.ends_with("LastUsableValue"))
    }

    fn send_heartbeat(&self, sink: &mut dyn Sink) {
        sink.take(Input::heartbeat(
            self.source,
            self.sent.map(|sent| sent.millis),
        ));
    }

    fn send_field(
        &self,
        decoder: &mut Decoder,
        channel: &str,
        json: Json<'_>,
        sink: &mut dyn Sink,
    ) {
        let name = Name::new(self.source, channel);
        let field = Field::of(json);
        let mut observation = field.observation(decoder, self).unwrap_or_else(|cause| {
            sink.take(Input::rejected(
                cause,
                format!("{channel}: {}", json.written()),
            ));
            Observation::unreadable(self.sent)
        });
        if self.is_key_frame {
            observation.snapshot = true;
            observation.time = observation.time.max(self.sent);
        }
        if self.is_on_change && observation.scope == Scope::Channel {
            describe_as_on_change(decoder, name, sink);
        }
        if field.is_other_kind {
            words::leave_out(channel, sink);
        }
        sink.observe(name, observation);
    }
}

fn describe_as_on_change(decoder: &mut Decoder, name: Name<'_>, sink: &mut dyn Sink) {
    let key = name.key(&mut decoder.scratch);
    if !decoder.described.contains(key) && decoder.described.len() < MOST_CHANNELS {
        decoder.described.insert(key.into());
        sink.take(Input::Describe {
            name: name.into(),
            unit: None,
            on_change: true,
        });
    }
}

/// A bare value, a Variant or a DataValue, in the encodings of 1.04 and 1.05.
#[derive(Default)]
struct Field<'a> {
    value: Option<Json<'a>>,
    status: Option<Json<'a>>,
    /// The source's and the server's.
    stamps: [Option<Json<'a>>; 2],
    /// It is text, an array or a structure.
    is_other_kind: bool,
}

impl<'a> Field<'a> {
    #[inline]
    fn of(json: Json<'a>) -> Self {
        let mut field = Self::default();
        let mut kind = None;
        let mut next = Some(json);
        // A DataValue may hold a Variant, which holds the value.
        while let Some(wrapper) = next.filter(|json| json.is_object()) {
            next = None;
            for member in wrapper.members() {
                match member.key_bytes() {
                    b"Value" | b"Body" => next = Some(member),
                    b"Type" | b"UaType" => kind = type_number(member),
                    b"Status" | b"StatusCode" => field.status = Some(member),
                    // A bad status stands in for the value itself where fields are not DataValues.
                    b"Code" | b"Symbol" => field.status = Some(wrapper),
                    b"SourceTimestamp" => field.stamps[0] = Some(member),
                    b"ServerTimestamp" => field.stamps[1] = Some(member),
                    b"SourcePicoseconds" | b"SourcePicoSeconds" | b"ServerPicoseconds"
                    | b"ServerPicoSeconds" => {}
                    _ if wrapper.get("Value").is_some() => {}
                    _ => field.is_other_kind = true,
                }
            }
        }
        if kind == Some(STATUS_CODE_TYPE) {
            field.status = next.take().or(field.status);
        }
        let is_drawn = |kind| {
            NUMERIC_TYPES.contains(&kind)
                || [0, STATUS_CODE_TYPE, VARIANT_TYPE, ENUMERATION_TYPE].contains(&kind)
        };
        let is_no_number = |value: Json<'_>| {
            value.is_array()
                || value
                    .as_str()
                    .is_some_and(|text| words::value_of(text).is_err())
        };
        field.is_other_kind |= !kind.is_none_or(is_drawn) || next.is_some_and(is_no_number);
        field.value = next;
        field
    }

    #[inline]
    fn observation(&self, decoder: &Decoder, set: &DataSet<'_>) -> Result<Observation<'static>> {
        let status = || Result::Ok(set.status.clone().or_worse(grade(self.status)?));
        let mut observation = match self.value {
            _ if self.is_other_kind => Observation::unreadable(None),
            Some(value) => parts::with_grade(parts::valued(Some(value)), status()?)?,
            None => Observation {
                grade: status()?.into_bad(),
                ..Observation::default()
            },
        };
        let own = time_of(decoder, self.stamps, observation.quality())?;
        observation.time = own.or(set.sent);
        Ok(observation)
    }
}

/// OPC Publisher writes a type's name in place of its number.
fn type_number(kind: Json<'_>) -> Option<i64> {
    kind.as_i64().or(match kind.as_str() {
        Some("StatusCode") => Some(STATUS_CODE_TYPE),
        Some("String" | "DateTime" | "Guid" | "ByteString") => Some(12),
        _ => None,
    })
}

/// The time of a DataValue, from its source's and its server's stamps.
#[inline]
pub fn time_of(
    decoder: &Decoder,
    [source, server]: [Option<Json<'_>>; 2],
    quality: Quality,
) -> Result<Option<EventTime>> {
    match instant(decoder, source)? {
        None => instant(decoder, server),
        // A failure may keep the time of the last good value, and must follow it, not erase it.
        Some(time) if quality == Quality::Bad => {
            Ok(instant(decoder, server)?.max(Some(time.next())))
        }
        time => Ok(time),
    }
}

/// An absent status means good.
#[inline]
pub fn grade(status: Option<Json<'_>>) -> Result<Grade<'static>> {
    match status {
        Some(status) if !status.is_null() => read_status(status),
        _ => Ok(Grade::GOOD),
    }
}

fn read_status(status: Json<'_>) -> Result<Grade<'static>> {
    // The names in lower case are those of Node-RED's nodes.
    let first_of = |keys: &[&str]| {
        keys.iter()
            .find_map(|key| status.given(key))
            .unwrap_or(status)
    };
    let symbol = first_of(&["Symbol", "name", "_name"]).as_str();
    let Some(code) = first_of(&["Code", "value", "_value"]).as_i64() else {
        return match symbol {
            Some(symbol) => Grade::from_text(symbol, Some(Dialect::OpcUa)).map(Grade::into_owned),
            // 1.05 leaves out the code of a good status.
            None if status.is_object() && status.members().next().is_none() => Ok(Grade::GOOD),
            None => refuse!(
                "the status {} is not an OPC UA status code",
                excerpt(&*status.written())
            ),
        };
    };
    let mut grade = Grade::from_code(code, Some(Dialect::OpcUa))?;
    if let (Some(name), Some(symbol)) = (&mut grade.status, symbol)
        && name.starts_with("0x")
    {
        *name = symbol.to_owned().into();
    }
    Ok(grade)
}

/// The years 1 and 1601 stand for no time at all.
#[inline]
fn instant(decoder: &Decoder, stamp: Option<Json<'_>>) -> Result<Option<EventTime>> {
    let is_absent = |stamp: &Json<'_>| {
        let text = stamp.as_str().unwrap_or_default();
        stamp.is_null() || text.starts_with("0001-") || text.starts_with("1601-")
    };
    parts::event_time(decoder, stamp.filter(|stamp| !is_absent(stamp)))
}
