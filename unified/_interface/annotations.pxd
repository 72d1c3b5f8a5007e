cpdef annotation(key, annotations=*)
