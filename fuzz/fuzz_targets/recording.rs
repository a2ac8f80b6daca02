#![no_main]

myriad_fuzz::fuzz!(Recording);
