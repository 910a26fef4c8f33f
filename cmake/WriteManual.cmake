# Run with cmake -DPROGRAM=... -DSHARE=... -P. Writes a command's man page and completions where an installation has them.

cmake_path(GET PROGRAM FILENAME name)

function(generate kind file)
    execute_process(COMMAND "${PROGRAM}" --generate ${kind} OUTPUT_VARIABLE contents COMMAND_ERROR_IS_FATAL ANY)
    file(WRITE "${SHARE}/${file}" "${contents}")
endfunction()

if(name STREQUAL d4r-example)
    # It stands for somebody else's program, and so has only a --help.
    execute_process(COMMAND "${PROGRAM}" --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
    string(REPLACE "\\" "\\e" help "${help}")
    string(REPLACE "-" "\\-" help "${help}")
    file(WRITE "${SHARE}/man/man1/${name}.1" ".TH D4R-EXAMPLE 1 \"\" d4r \"d4r manual\"\n"
        ".SH NAME\nd4r\\-example \\- A small game to try d4r on\n.SH DESCRIPTION\n.nf\n${help}.fi\n")
    return()
endif()
generate(bash bash-completion/completions/${name})
generate(zsh zsh/site-functions/_${name})
generate(fish fish/vendor_completions.d/${name}.fish)
generate(man man/man1/${name}.1)
