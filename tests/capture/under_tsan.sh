#!/usr/bin/env bash
# Runs the capture tests with the interposer and the Vulkan layer, where all of capture's threads are, built
# under ThreadSanitizer.
# usage: under_tsan.sh BUILD_FOLDER TSAN_BUILD_FOLDER [GOOGLETEST_OPTION...]
set -euo pipefail
build=$(realpath "$1")
tsan=$(realpath "$2")
tree=$tsan/tree
suites=(capture_tests vulkan_layer_tests)
shift 2

# A copy of the ordinary build, since the tests find programs beside themselves.
rm -rf "$tree"
mkdir -p "$tree/tests/bin" "$tree/reports"
cp -a "$build/bin" "$build/lib" "$tree"
cp -a "$build/tests/programs" "$build/tests/lib" "$build/tests/nvx_layer" "$tree/tests"
cp "${suites[@]/#/$build/tests/bin/}" "$tree/tests/bin"
ln -s "$(realpath "$build/tests/source")" "$tree/tests/source"
cp "$tsan"/lib/d4r/libd4r-capture{,-vulkan}.so "$tree/lib/d4r"

# The runtime must come before the C library in every captured program, and needs the usual layout of addresses.
mv "$tree/bin/d4r-capture" "$tree/bin/launcher"
cat >"$tree/bin/d4r-capture" <<END
#!/bin/sh
exec setarch -R env LD_PRELOAD="$(g++ -print-file-name=libtsan.so) \${LD_PRELOAD:-}" "$tree/bin/launcher" "\$@"
END
chmod +x "$tree/bin/d4r-capture"

# GCC 12's runtime does not see try_lock_for take a lock, and the order of the validation layer's locks is its own.
printf '%s\n' mutex:std::timed_mutex::unlock deadlock:libVkLayer_khronos_validation.so >"$tree/suppressions"
# These load the interposer with no launcher, or check which libraries a process has, and the runtime is one more.
left_out=(Interposer.{CanBeTheLibraryThatAProgramIsPointedAt,NamesADriverThatDoesNotLoad}
    Interposer.{ExportsTheDriversSymbolsAndNeedsOnlyTheCLibrary,OtherLookupsAnswerAsTheyDoWithoutIt})
echo "skipped under ThreadSanitizer: ${left_out[*]}"

# The software driver is not instrumented, so how it orders its own memcpy calls cannot be seen.
export TSAN_OPTIONS="log_path='$tree/reports/race' exitcode=0 ignore_interceptors_accesses=1 die_after_fork=0 \
report_thread_leaks=0 report_signal_unsafe=0 suppressions='$tree/suppressions'"
status=0
for suite in "${suites[@]}"; do
    "$tree/tests/bin/$suite" --gtest_brief=1 --gtest_filter="-Gpu*$(printf ':%s' "${left_out[@]}")" "$@" || status=$?
done
if grep -rh -A60 'WARNING: ThreadSanitizer' "$tree/reports"; then status=1; fi
exit $status
