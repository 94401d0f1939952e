//! Recognises files that are not text by their first bytes.

use crate::model::Error;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Container {
    Gzip,
    /// Such as an `.xlsx` workbook.
    Zip,
    Parquet,
    /// An `.xls` workbook, or any that has a password.
    OldWorkbook,
    /// Zstandard, XZ, bzip2, 7-Zip or tar.
    OtherArchive,
}

impl Container {
    /// It also knows them once they have been decoded as UTF-8, which spoils the bytes above 127.
    pub fn of(head: &[u8]) -> Option<Self> {
        let ascii: Vec<_> = head.iter().take(20).copied().filter(u8::is_ascii).collect();
        let starts_with_text = head.first()?.is_ascii();
        match (&ascii[..], starts_with_text) {
            ([0x1F, 0x08, ..], true) => Some(Self::Gzip),
            ([b'P', b'K', 3, 4, ..], true) => Some(Self::Zip),
            // A table's first column may be called PAR1 too.
            ([b'P', b'A', b'R', b'1', 0x15, ..], true) => Some(Self::Parquet),
            ([0x11, 0x1A, ..], false) => Some(Self::OldWorkbook),
            ([b'7', b'z', b'X', b'Z', 0, ..], false) | ([b'7', b'z', b'\'', 0x1C, ..], true) => {
                Some(Self::OtherArchive)
            }
            ([b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..], true) => Some(Self::OtherArchive),
            ([b'(', b'/', ..], true) if !head.get(1)?.is_ascii() => Some(Self::OtherArchive),
            _ => head
                .get(257..)?
                .starts_with(b"ustar")
                .then_some(Self::OtherArchive),
        }
    }

    /// For where only text is read.
    pub fn refusal(self) -> Error {
        Error::new(match self {
            Self::Gzip => "this is a gzip file; unpack it, or open it with `freshgate view`",
            Self::Zip => {
                "this is a workbook or a zip archive; save it as CSV, or open a workbook with `freshgate view`"
            }
            Self::Parquet => {
                "this is a Parquet file; save it as CSV, or open it with `freshgate view`"
            }
            Self::OldWorkbook => "this is an .xls workbook or one with a password; save it as CSV",
            Self::OtherArchive => "this is an archive or a compressed file; unpack it first",
        })
    }
}
