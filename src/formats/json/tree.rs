//! A parsed message: its nodes in one flat list, each pointing into the input for its text.

use crate::model::{order, same_bytes};
use std::borrow::Cow;
use std::cell::OnceCell;

/// Looking through this many children is quicker than indexing them.
pub const MOST_SCANNED: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Null,
    Boolean,
    Integer,
    Float,
    Text,
    Array,
    Object,
}

/// Where some text is. Places past the end of the input are in [`Tree::unescaped`].
#[derive(Clone, Copy, Default)]
pub struct Place {
    pub start: usize,
    pub end: usize,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub kind: Kind,
    /// Empty unless it is a member of an object.
    pub key: Place,
    /// Of a string, what is between its quotes. Of anything else, all of it.
    pub text: Place,
    /// The position of the node after it and all that it holds.
    pub next: usize,
    /// A number's or a boolean's bits, or how many children it has.
    pub bits: u64,
}

/// It is filled again for each message, which spares allocations.
#[derive(Default)]
pub struct Tree<'a> {
    pub input: &'a str,
    pub nodes: Vec<Node>,
    pub unescaped: String,
    /// For each container with many children, by its position: theirs, ordered by key. That order is
    /// worked out when it is first searched.
    pub indexes: Vec<(usize, OnceCell<Vec<usize>>)>,
}

impl Tree<'_> {
    #[inline(always)]
    pub fn root(&self) -> Json<'_> {
        self.at(0)
    }

    #[inline(always)]
    fn at(&self, position: usize) -> Json<'_> {
        Json {
            tree: self,
            node: &self.nodes[position],
        }
    }

    #[inline(always)]
    fn text(&self, place: Place) -> &str {
        self.input
            .get(place.start..place.end)
            .unwrap_or_else(|| self.unescaped_text(place))
    }

    #[cold]
    fn unescaped_text(&self, place: Place) -> &str {
        &self.unescaped[place.start - self.input.len()..place.end - self.input.len()]
    }
}

/// One value, with all that it holds.
#[derive(Clone, Copy)]
pub struct Json<'a> {
    tree: &'a Tree<'a>,
    node: &'a Node,
}

#[derive(Clone)]
pub struct Children<'a> {
    tree: &'a Tree<'a>,
    position: usize,
    end: usize,
}

impl<'a> Iterator for Children<'a> {
    type Item = Json<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Json<'a>> {
        if self.position >= self.end {
            return None;
        }
        let child = self.tree.at(self.position);
        self.position = child.node.next;
        Some(child)
    }
}

impl<'a> Json<'a> {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        self.node.kind
    }

    pub fn key(self) -> &'a str {
        self.tree.text(self.node.key)
    }

    /// As [`Self::key`], and quicker.
    #[inline(always)]
    pub fn key_bytes(self) -> &'a [u8] {
        let Place { start, end } = self.node.key;
        self.tree
            .input
            .as_bytes()
            .get(start..end)
            .unwrap_or_else(|| self.key().as_bytes())
    }

    #[inline(always)]
    pub fn is_null(self) -> bool {
        self.kind() == Kind::Null
    }

    #[inline(always)]
    pub fn is_object(self) -> bool {
        self.kind() == Kind::Object
    }

    #[inline(always)]
    pub fn is_array(self) -> bool {
        self.kind() == Kind::Array
    }

    #[inline(always)]
    pub fn as_str(self) -> Option<&'a str> {
        if self.kind() == Kind::Text {
            Some(self.tree.text(self.node.text))
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn as_bool(self) -> Option<bool> {
        (self.kind() == Kind::Boolean).then_some(self.node.bits != 0)
    }

    #[inline(always)]
    pub fn as_f64(self) -> Option<f64> {
        match self.kind() {
            Kind::Float => Some(f64::from_bits(self.node.bits)),
            Kind::Integer => Some(self.node.bits as i64 as f64),
            _ => None,
        }
    }

    /// Also takes `192.0`.
    #[inline(always)]
    pub fn as_i64(self) -> Option<i64> {
        match self.kind() {
            Kind::Integer => Some(self.node.bits as i64),
            _ => self
                .as_f64()
                .filter(|number| *number as i64 as f64 == *number)
                .map(|number| number as i64),
        }
    }

    /// None unless it is an object.
    #[inline(always)]
    pub fn members(self) -> Children<'a> {
        self.children_if(self.is_object())
    }

    /// None unless it is an array.
    #[inline(always)]
    pub fn items(self) -> Children<'a> {
        self.children_if(self.is_array())
    }

    #[inline(always)]
    fn children_if(self, is_wanted: bool) -> Children<'a> {
        let end = if is_wanted { self.node.next } else { 0 };
        Children {
            tree: self.tree,
            position: self.position() + 1,
            end,
        }
    }

    #[inline(always)]
    fn position(self) -> usize {
        self.tree
            .nodes
            .element_offset(self.node)
            .unwrap_or_default()
    }

    /// Of two members with one key, the later counts, as in JavaScript.
    pub fn get(self, key: &str) -> Option<Self> {
        if self.is_object() && self.node.bits > MOST_SCANNED as u64 {
            return self.search(key);
        }
        let mut found = None;
        for member in self.members() {
            if same_bytes(member.key_bytes(), key.as_bytes()) {
                found = Some(member);
            }
        }
        found
    }

    /// A member that is there and not null.
    pub fn given(self, key: &str) -> Option<Self> {
        self.get(key).filter(|member| !member.is_null())
    }

    pub fn item(self, index: usize) -> Option<Self> {
        if self.is_array() && index > MOST_SCANNED {
            return Some(self.tree.at(*self.index()?.get(index)?));
        }
        self.items().nth(index)
    }

    #[cold]
    fn search(self, key: &str) -> Option<Self> {
        let index = self.index()?;
        let end = index.partition_point(|position| self.tree.at(*position).key() <= key);
        Some(self.tree.at(index[end.checked_sub(1)?])).filter(|member| member.key() == key)
    }

    fn index(self) -> Option<&'a [usize]> {
        let indexes = &self.tree.indexes;
        let slot = indexes
            .binary_search_by_key(&self.position(), |(position, _)| *position)
            .ok()?;
        let make = || {
            let mut positions: Vec<_> = self.children_if(true).map(Self::position).collect();
            order::sort_by_key(&mut positions, |position| self.tree.at(*position).key());
            positions
        };
        Some(indexes[slot].1.get_or_init(make))
    }

    /// As JSON text. A number keeps its spelling, which a name or an id must.
    pub fn written(self) -> Cow<'a, str> {
        match self.as_str() {
            Some(text) => format!("{text:?}").into(),
            None => self.tree.text(self.node.text).into(),
        }
    }
}
