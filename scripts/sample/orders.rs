//! Writes the demo's Parquet file of made-up orders to standard output.

use std::io;
use std::sync::Arc;

use fastrand::Rng;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int32Type, Int64Type};
use parquet::errors::Result;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;

const SCHEMA: &str = "message order {
    required int64 id;
    required int32 day (DATE);
    required group customer {
        required binary country (STRING);
        optional binary coupon (STRING);
    }
    required group items (LIST) {
        repeated group list {
            required group element {
                required binary product (STRING);
                required int32 price (DECIMAL(9, 2));
            }
        }
    }
}";

const ROW_GROUPS: i64 = 4;
const GROUP_ROWS: i64 = 25_000;
/// 2024-01-01.
const FIRST_DAY: i32 = 19_723;
const ORDERS_A_DAY: i64 = 280;
const COUNTRIES: [&str; 8] = ["US", "US", "US", "JP", "JP", "DE", "BR", "KE"];
const PRODUCTS: [(&str, i32); 5] = [
    ("tea", 450),
    ("coffee", 900),
    ("mug", 1200),
    ("grinder", 3500),
    ("kettle", 5900),
];

/// A leaf column: its values, and a repetition and a definition level for each entry.
#[derive(Default)]
struct Column<V> {
    values: Vec<V>,
    reps: Vec<i16>,
    defs: Vec<i16>,
}

impl<V> Column<V> {
    /// No leaf here has more than one level that can be missing.
    fn push(&mut self, repeats: bool, value: Option<V>) {
        self.reps.push(repeats.into());
        self.defs.push(value.is_some().into());
        self.values.extend(value);
    }

    fn write<T: DataType<T = V>>(
        self,
        group: &mut SerializedRowGroupWriter<io::Stdout>,
    ) -> Result<()> {
        let mut column = group.next_column()?.expect("the schema has this column");
        (column.typed::<T>()).write_batch(&self.values, Some(&self.defs), Some(&self.reps))?;
        column.close()
    }
}

fn main() -> Result<()> {
    let schema = Arc::new(parse_message_type(SCHEMA)?);
    let mut file = SerializedFileWriter::new(io::stdout(), schema, Arc::default())?;
    let mut rng = Rng::with_seed(1);
    for first in (0..ROW_GROUPS).map(|group| group * GROUP_ROWS) {
        let (mut ids, mut days, mut prices) = <(Column<_>, Column<_>, Column<_>)>::default();
        let [mut countries, mut coupons, mut products]: [Column<ByteArray>; 3] = Default::default();
        for order in first..first + GROUP_ROWS {
            ids.push(false, Some(order + 1));
            days.push(false, Some(FIRST_DAY + (order / ORDERS_A_DAY) as i32));
            countries.push(false, rng.choice(COUNTRIES).map(Into::into));
            coupons.push(false, (rng.u8(..4) == 0).then(|| "WELCOME".into()));
            for item in 0..rng.u8(1..4) {
                let (product, cents) = PRODUCTS[rng.usize(..PRODUCTS.len())];
                products.push(item > 0, Some(product.into()));
                prices.push(item > 0, Some(cents + rng.i32(0..cents / 4)));
            }
        }
        let mut group = file.next_row_group()?;
        ids.write::<Int64Type>(&mut group)?;
        days.write::<Int32Type>(&mut group)?;
        countries.write::<ByteArrayType>(&mut group)?;
        coupons.write::<ByteArrayType>(&mut group)?;
        products.write::<ByteArrayType>(&mut group)?;
        prices.write::<Int32Type>(&mut group)?;
        group.close()?;
    }
    file.close().map(drop)
}
