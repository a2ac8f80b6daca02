//! A CSV file of rays.

use anyhow::{Result, ensure};
use myriad_loadtest::table::{Column, METRES, Row, Table};
use myriad_proto::glam::DVec3;

const COLUMNS: [Column; 6] = [
    length("ox"),
    length("oy"),
    length("oz"),
    length("dx"),
    length("dy"),
    length("dz"),
];

const fn length(name: &'static str) -> Column {
    let units = Some(METRES);
    Column { name, units }
}

#[derive(Debug, PartialEq)]
pub(super) struct Ray {
    pub origin: DVec3,
    /// Its longest component is ±1, so that its length neither overflows nor vanishes.
    pub direction: DVec3,
}

/// Every ray, or the first fault. With no header, the first six columns are the ray.
pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Ray>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!text.trim().is_empty(), "the file is empty");
    let (table, hint) = match Table::with_header(&text, &COLUMNS) {
        Ok(table) => (table, ""),
        Err(_) => (
            Table::without_header(&text, &COLUMNS),
            "; a header, if there is one, must name ox,oy,oz,dx,dy,dz",
        ),
    };
    let mut rays = Vec::new();
    table.read(|row| {
        rays.push(ray_in(&row, if rays.is_empty() { hint } else { "" })?);
        Ok(())
    })?;
    Ok(rays)
}

fn ray_in(row: &Row, hint: &str) -> Result<Ray, String> {
    let number = |column| row.number(column).map_err(|problem| problem + hint);
    let origin = DVec3::new(number(0)?, number(1)?, number(2)?);
    match DVec3::new(number(3)?, number(4)?, number(5)?) {
        DVec3::ZERO => Err("the direction is 0,0,0".into()),
        direction => Ok(Ray {
            origin,
            direction: direction / direction.abs().max_element(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_ray_gives_that_ray() {
        for text in [
            "1.5,2,3,0,-4,2",
            "1.5,2,3,0,-4e-300,2e-300,99\n",
            "\u{feff}ox,oy,oz,dx,dy,dz,distance\r\n1.5,2,3,0,-4,2,\r\n,,,,,,\r\n",
            "Rays of May\n\n OX, OY, OZ, DX, DY, DZ\n\n\"1.5\", 2, +3, 0, -4, 2,\n# end",
            "id,dx,dy,dz,ox,oy,oz\nfirst,0,-4,2,1.5,2,3\n",
            "# ox,oy,oz,dx,dy,dz\n1.5,2,3,0,-4,2\n",
            "ox\toy\toz\tdx\tdy\tdz\r1.5\t2\t3\t0\t-4\t2\r",
            "1,5;2,0;3,0;0,0;-4,0;2,0\n",
            "1,5\t2\t3\t0\t\u{2212}4\t2\n",
            "1.5, 2, 3, 0, -4, 2\n",
            "# ox oy oz dx dy dz\n1.5e+00 2.0e+00 3.0e+00 0.0e+00 -4.0e+00 2.0e+00\n",
            "  1.5   2   3   0  -4   2\n",
            "ox (m),oy (m),oz (m),dx,dy,dz\nm,m,m,-,-,-\n1.5,2,3,0,-4,2\n",
        ] {
            let expected = Ray {
                origin: DVec3::new(1.5, 2.0, 3.0),
                direction: DVec3::new(0.0, -1.0, 0.5),
            };
            assert_eq!(parse(text.as_bytes()).unwrap(), [expected], "{text:?}");
        }
    }

    #[test]
    fn a_bad_row_is_refused_with_its_line_and_value() {
        for (text, cause) in [
            (
                "0,0,0,1,0,0\r\n\r\n0,two,0,1,0,0\r\n",
                "line 3: `oy` must be a plain number such as 12.5, not `two`",
            ),
            ("0,0,0,1,0,0\n#N/A,0,0,1,0,0", "not `#N/A`"),
            ("\n", "the file is empty"),
            ("0,0,0,1,0,NaN", "line 1: `dz` must be"),
            ("0,0,0,1,0,0\n0,0,0,1,0\n", "line 2: `dz` is missing"),
            ("1,2,3,0,-0,0", "line 1: the direction is 0,0,0"),
            ("x,y,z,u,v,w\n0,0,0,1,0,0", "must name ox,oy,oz,dx,dy,dz"),
            ("0,0,0,1,0,0\nox,oy,oz,dx,dy,dz\n", "line 2: `ox` must be"),
            (
                "ox,oy,oz,dx,dy,dz\n1,5,0,0,1,0,7",
                "line 2: `7` lies beyond",
            ),
        ] {
            let message = format!("{:#}", parse(text.as_bytes()).unwrap_err());
            assert!(message.contains(cause), "{message:?} lacks {cause:?}");
        }
    }
}
