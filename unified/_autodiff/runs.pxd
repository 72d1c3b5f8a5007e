from unified._tensor.gate cimport copy
