//! The library's one error type, which also serves for warnings.
//!
//! An [`Error`] holds a MySQL error number and SQLSTATE, a message, and optionally the span of the
//! SQL text that it is about. Most are made by the `error!` and `bail!` macros, from one of the
//! codes that are listed at the end of this file:
//!
//! ```text
//! bail!(NoSuchTable, "Table '{name}' doesn't exist");
//! ```

use std::fmt;
use std::ops::Range;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed, or what a warning is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

/// The contents of an [`Error`]. They are boxed so that a `Result` stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    code: Code,
    message: String,
    span: Option<Range<usize>>,
}

impl Error {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            code,
            message: message.into(),
            span: None,
        }))
    }

    /// Makes error 1235, for SQL that OceanBase runs and shoal does not.
    pub(crate) fn unsupported(feature: impl fmt::Display) -> Self {
        let message = format!("shoal does not support {feature}");
        Self::new(Code::NotSupported, message)
    }

    /// Makes warning 1235, for what is read so that a dump loads, and then left out. `features` is a
    /// plural, such as "triggers".
    pub(crate) fn not_kept(features: impl fmt::Display) -> Self {
        let message = format!("{features} are accepted and not kept");
        Self::new(Code::NotSupported, message)
    }

    /// Makes warning 50000, for what shoal accepts from another server's dump and OceanBase does not.
    /// MySQL leaves the numbers from 50000 to other programs.
    pub(crate) fn refused_by_oceanbase(feature: impl fmt::Display) -> Self {
        let message = format!("OceanBase refuses {feature}");
        Self::new(Code::RefusedByOceanBase, message)
    }

    /// Makes error 4016, for a broken invariant. It is always shoal's fault, never the user's.
    pub(crate) fn internal(what: impl fmt::Display) -> Self {
        Self::new(Code::Internal, format!("Internal error: {what}"))
    }

    /// Points the error at `span`, unless it has a span already. An error passes from the inner
    /// parts of a statement to the outer ones, so its first span is the most exact.
    pub(crate) fn with_span(mut self, span: impl Into<Option<Range<usize>>>) -> Self {
        if self.0.span.is_none() {
            self.0.span = span.into();
        }
        self
    }

    /// Removes the span. This is for an error in stored SQL, such as a view's query, where the span
    /// does not refer to the text of the user's statement.
    pub(crate) fn without_span(mut self) -> Self {
        self.0.span = None;
        self
    }

    /// Appends `suffix` to the message.
    pub(crate) fn with_suffix(mut self, suffix: impl fmt::Display) -> Self {
        self.0.message = format!("{}{suffix}", self.0.message);
        self
    }

    /// Returns the code as an enum that callers can match on.
    pub(crate) fn kind(&self) -> Code {
        self.0.code
    }

    /// Returns MySQL's error number, such as 1146.
    pub fn code(&self) -> u16 {
        self.0.code.number()
    }

    /// Returns the five-character SQLSTATE, such as `42S02`.
    pub fn sqlstate(&self) -> &'static str {
        self.0.code.sqlstate()
    }

    /// Returns the text that says what went wrong, without the code.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Returns the range of bytes in the statement that the error is about, if it is known.
    pub fn span(&self) -> Option<Range<usize>> {
        self.0.span.clone()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.code();
        let sqlstate = self.sqlstate();
        write!(f, "ERROR {code} ({sqlstate}): {}", self.message())
    }
}

impl std::error::Error for Error {}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::internal(error)
    }
}

/// Builds an [`Error`] from a [`Code`] variant and a format string.
macro_rules! error {
    ($code:ident, $($format:tt)+) => {
        $crate::error::Error::new($crate::error::Code::$code, format!($($format)+))
    };
}

/// Returns early with the error that [`error!`] builds from the same arguments.
macro_rules! bail {
    ($($arguments:tt)+) => {
        return Err($crate::error::error!($($arguments)+))
    };
}

pub(crate) use {bail, error};

/// Defines [`Code`] from a table with a variant, an error number and a SQLSTATE on each line.
macro_rules! codes {
    ($($name:ident $number:literal $state:literal,)+) => {
        /// A kind of error. Each has an error number and a SQLSTATE.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "some are the server's"))]
        pub(crate) enum Code {
            $($name,)+
        }

        impl Code {
            fn number(self) -> u16 {
                match self {
                    $(Self::$name => $number,)+
                }
            }

            fn sqlstate(self) -> &'static str {
                match self {
                    $(Self::$name => $state,)+
                }
            }
        }
    };
}

codes! {
    DatabaseExists 1007 "HY000",
    CannotDropDatabase 1008 "HY000",
    CannotLock 1015 "HY000",
    DuplicateConstraintName 1022 "23000",
    FileNotFound 1017 "HY000",
    FileRead 1024 "HY000",
    FileWrite 1026 "HY000",
    BadFile 1033 "HY000",
    TooManyConnections 1040 "08004",
    BadHandshake 1043 "08S01",
    AccessDenied 1045 "28000",
    NoDatabaseSelected 1046 "3D000",
    UnknownCommand 1047 "08S01",
    BadNull 1048 "23000",
    UnknownDatabase 1049 "42000",
    TableExists 1050 "42S01",
    UnknownTable 1051 "42S02",
    AmbiguousColumn 1052 "23000",
    UnknownColumn 1054 "42S22",
    CannotGroupOn 1056 "42000",
    NameTooLong 1059 "42000",
    DuplicateColumn 1060 "42S21",
    DuplicateKeyName 1061 "42000",
    DuplicateEntry 1062 "23000",
    WrongColumnSpecifier 1063 "42000",
    Syntax 1064 "42000",
    EmptyQuery 1065 "42000",
    DuplicateAlias 1066 "42000",
    InvalidDefault 1067 "42000",
    MultiplePrimaryKeys 1068 "42000",
    TooManyKeys 1069 "42000",
    NoSuchKeyColumn 1072 "42000",
    ColumnTooLong 1074 "42000",
    WrongAutoKey 1075 "42000",
    FileExists 1086 "58000",
    CannotRemoveAllColumns 1090 "42000",
    CannotDrop 1091 "42000",
    NoSuchSession 1094 "HY000",
    NoTablesUsed 1096 "HY000",
    UnknownTableIn 1109 "42S02",
    ColumnSpecifiedTwice 1110 "42000",
    InvalidGroupFunction 1111 "HY000",
    NoColumns 1113 "42000",
    UnknownCharset 1115 "42000",
    TooManyTables 1116 "HY000",
    TooManyColumns 1117 "42000",
    ValueCount 1136 "21S01",
    InvalidNull 1138 "22004",
    Regexp 1139 "42000",
    NoSuchGrant 1141 "42000",
    NoSuchTable 1146 "42S02",
    DiscardedView 1146 "42S02",
    LocalFilesOff 1148 "42000",
    PacketTooLarge 1153 "08S01",
    WrongColumnName 1166 "42000",
    WrongKeyColumn 1167 "42000",
    TooManyRows 1172 "42000",
    NoSuchKey 1176 "42000",
    UnknownVariable 1193 "HY000",
    LockWaitTimeout 1205 "HY000",
    WrongArguments 1210 "HY000",
    Deadlock 1213 "40001",
    CannotAddForeignKey 1215 "HY000",
    WrongUsage 1221 "HY000",
    DifferentColumnCounts 1222 "21000",
    GlobalVariable 1229 "HY000",
    WrongVariableValue 1231 "42000",
    MisplacedOption 1234 "42000",
    NotSupported 1235 "0A000",
    ReadOnlyVariable 1238 "HY000",
    ForeignKeyColumnCounts 1239 "42000",
    OperandColumns 1241 "21000",
    SubqueryRows 1242 "21000",
    UnknownPreparedStatement 1243 "HY000",
    IllegalReference 1247 "42S22",
    TooFewFields 1261 "01000",
    TooManyFields 1262 "01000",
    OutOfRangeForColumn 1264 "22003",
    Truncated 1265 "01000",
    UnknownCollation 1273 "HY000",
    NotUpdatable 1288 "HY000",
    FileAccessDenied 1290 "HY000",
    WrongValue 1292 "22007",
    NotPreparable 1295 "HY000",
    UnknownTimeZone 1298 "HY000",
    InvalidCharacters 1300 "HY000",
    ValueTooLarge 1301 "HY000",
    DoesNotExist 1305 "42000",
    DiscardedFunction 1305 "42000",
    Interrupted 1317 "70100",
    ArgumentCount 1318 "42000",
    UnknownParameter 1327 "42000",
    DuplicateParameter 1330 "42000",
    RowIsReferenced 1451 "23000",
    NoReferencedRow 1452 "23000",
    WrongObject 1347 "HY000",
    ViewColumnCount 1353 "HY000",
    InvalidView 1356 "HY000",
    NoDefault 1364 "HY000",
    WrongValueForColumn 1366 "HY000",
    TooManyMarkers 1390 "HY000",
    TooLong 1406 "22001",
    WrongValueForFunction 1411 "HY000",
    BadGeometry 1416 "22003",
    TooBigScale 1425 "42000",
    TooBigPrecision 1426 "42000",
    ScaleAbovePrecision 1427 "42000",
    TooDeep 1436 "HY000",
    TooManyPreparedStatements 1461 "42000",
    ViewRecursion 1462 "HY000",
    AutoIncrementExhausted 1467 "HY000",
    PartitionWrongValues 1480 "HY000",
    NoPartitionField 1488 "HY000",
    NonDeterministicPartitionFunction 1486 "HY000",
    PartitionFunctionType 1491 "HY000",
    PartitionsMustBeDefined 1492 "HY000",
    RangeNotIncreasing 1493 "HY000",
    DuplicateListValue 1495 "HY000",
    TooManyPartitions 1499 "HY000",
    KeyLacksPartitionColumn 1503 "HY000",
    NoPartitions 1504 "HY000",
    NotPartitioned 1505 "HY000",
    DropUnknownPartition 1507 "HY000",
    DropLastPartition 1508 "HY000",
    DuplicatePartitionName 1517 "HY000",
    NoPartitionForValue 1526 "HY000",
    IndexNeededInForeignKey 1553 "HY000",
    PartitionFunctionNotAllowed 1564 "HY000",
    NullInRangeBound 1566 "HY000",
    ParameterCount 1582 "42000",
    DuplicatePartitionField 1652 "HY000",
    PartitionColumnList 1653 "HY000",
    PartitionValueType 1654 "HY000",
    PartitionFieldType 1659 "HY000",
    OutOfRange 1690 "22003",
    PartitionValueNotInteger 1697 "HY000",
    TruncateParent 1701 "42000",
    UnknownPartition 1735 "HY000",
    RowOutsideGivenPartitions 1748 "HY000",
    ReadOnlyTransaction 1792 "25006",
    SetNullOnNotNull 1830 "HY000",
    MalformedPacket 1835 "HY000",
    BadGisData 3037 "22023",
    WrongArgumentType 3064 "HY000",
    GeneratedColumnWritten 3105 "HY000",
    GeneratedColumnDependency 3108 "HY000",
    Hint 3128 "HY000",
    InvalidJson 3140 "22032",
    InvalidJsonArgument 3141 "22032",
    InvalidJsonPath 3143 "42000",
    NotJsonType 3146 "22032",
    JsonWildcard 3149 "42000",
    JsonRootPath 3153 "42000",
    JsonOneOrAll 3154 "42000",
    JsonTooDeep 3157 "22032",
    JsonNullKey 3158 "22032",
    JsonPathNotArrayCell 3165 "42000",
    UnknownWindow 3579 "HY000",
    WindowFrame 3586 "HY000",
    InvalidWindowFunction 3593 "HY000",
    RecursionLimit 3636 "HY000",
    DropParent 3730 "HY000",
    CheckViolated 3819 "HY000",
    PartitionKeyDependency 3855 "HY000",
    EmptyValuesRow 3942 "HY000",
    JsonValueMissing 3966 "22035",
    JsonValueSeveral 3967 "22034",
    CascadeTooDeep 3008 "HY000",
    Timeout 4012 "HY000",
    OutOfMemory 4013 "HY001",
    Internal 4016 "HY000",
    // A statement that gets this starts again, so no user sees it.
    StaleSnapshot 6001 "HY000",
    TaskFailed 4023 "HY000",
    TableGroup 4179 "HY000",
    UnknownSubpartition 4225 "HY000",
    InvalidPartition 4251 "HY000",
    ParentKeyNeeded 4714 "HY000",
    NoForeignKeyColumn 5031 "HY000",
    InvalidNumeric 5114 "42000",
    ChildColumnTooShort 5319 "HY000",
    UsedInForeignKey 5320 "HY000",
    DefaultPartitionNotLast 5491 "HY000",
    PartitionAfterDefault 5598 "HY000",
    ParentKeysNotFound 5785 "HY000",
    RegexpBracket 5812 "42000",
    RegexpParenthesis 5813 "42000",
    DuplicateSubpartitionName 5867 "HY000",
    NotSubpartitioned 5875 "HY000",
    InvalidStatistics 5935 "HY000",
    RefusedByOceanBase 50000 "01000",
}
