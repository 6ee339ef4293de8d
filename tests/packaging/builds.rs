//! Compilers, linkers and formats, with the debug info inside the binary.

use fieldprof_test_support::tool;

use crate::program::built;
use crate::recording::Report;

macro_rules! builds {
    ($($name:ident: $compiler:literal $($flag:literal)*;)*) => {$(
        #[test]
        fn $name() {
            check($compiler, &[$($flag),*]);
        }
    )*};
}

builds! {
    dwarf_2: "gcc" "-gdwarf-2";
    dwarf_3: "gcc" "-gdwarf-3";
    dwarf_4: "gcc" "-gdwarf-4";
    dwarf_5: "gcc" "-gdwarf-5";
    dwarf_64: "gcc" "-gdwarf-5" "-gdwarf64";
    clang_dwarf_4: "clang" "-gdwarf-4";
    clang_dwarf_5: "clang" "-gdwarf-5";
    type_units_4: "gcc" "-gdwarf-4" "-fdebug-types-section";
    type_units_5: "gcc" "-gdwarf-5" "-fdebug-types-section";
    zlib: "gcc" "-Wl,--compress-debug-sections=zlib";
    zlib_gnu: "gcc" "-Wl,--compress-debug-sections=zlib-gnu";
    zstd: "gcc" "-Wl,--compress-debug-sections=zstd";
    fixed_address: "gcc" "-fno-pie" "-no-pie";
    static_linked: "gcc" "-static";
    static_pie: "gcc" "-static-pie";
    shared: "gcc" "-fPIC" "-shared";
    shared_with_tls_descriptors: "gcc" "-fPIC" "-shared" "-mtls-dialect=gnu2";
    shared_with_initial_exec: "gcc" "-fPIC" "-shared" "-ftls-model=initial-exec" "-fno-plt";
    collected_sections: "gcc" "-ffunction-sections" "-fdata-sections" "-Wl,--gc-sections";
    no_build_id: "gcc" "-Wl,--build-id=none";
    short_build_id: "gcc" "-Wl,--build-id=md5";
    no_unwind_tables: "gcc" "-fno-asynchronous-unwind-tables";
    lld_pie: "clang" "-fuse-ld=lld";
    lld_fixed_address: "clang" "-fuse-ld=lld" "-fno-pie" "-no-pie";
    lld_shared: "clang" "-fuse-ld=lld" "-fPIC" "-shared";
    gcc_lto: "gcc" "-flto";
    thin_lto: "clang" "-flto=thin" "-fuse-ld=lld";
}

fn check(compiler: &str, flags: &[&str]) {
    if flags.contains(&"-fuse-ld=lld") && tool("ld.lld").is_none() {
        return;
    }
    let Some(sandbox) = built(compiler, flags) else { return };
    Report::of(&sandbox, &[]).assert_complete();
}
