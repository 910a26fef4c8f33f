# Run with cmake -DFILES=a.ptx,b.ptx -DOUTPUT=x.cpp -P. Writes the definition of example::embedded_ptx.

string(REPLACE "," ";" files "${FILES}")
set(code "#include \"examples/upscaler/embedded_ptx.h\"\n\nconst char* example::embedded_ptx(std::string_view module) {\n")
foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    file(READ "${file}" text)
    string(APPEND code "    if (module == \"${name}\") {\n        return R\"ptx(${text})ptx\";\n    }\n")
endforeach()
file(WRITE "${OUTPUT}" "${code}    return nullptr;\n}\n")
