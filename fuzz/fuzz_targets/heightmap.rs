#![no_main]

myriad_fuzz::fuzz!(Heightmap);
