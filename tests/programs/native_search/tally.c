/* An extension of Python's whose state has no lock but the GIL. */
#include <Python.h>
#include <pthread.h>

static volatile long count;
static pthread_mutex_t log_mutex = PTHREAD_MUTEX_INITIALIZER;

static void add_one(void) {
    long before = count;
    pthread_mutex_lock(&log_mutex);
    pthread_mutex_unlock(&log_mutex);
    count = before + 1;
}

static PyObject *add(PyObject *module, PyObject *nothing) {
    add_one();
    return PyLong_FromLong(count);
}

static PyObject *add_without_the_gil(PyObject *module, PyObject *nothing) {
    Py_BEGIN_ALLOW_THREADS add_one();
    Py_END_ALLOW_THREADS return PyLong_FromLong(count);
}

static PyObject *add_around_a_wait(PyObject *module, PyObject *nothing) {
    long before = count;
    Py_BEGIN_ALLOW_THREADS Py_END_ALLOW_THREADS count = before + 1;
    Py_RETURN_NONE;
}

static PyObject *add_in_a_critical_section(PyObject *module, PyObject *nothing) {
#ifdef Py_GIL_DISABLED
    Py_BEGIN_CRITICAL_SECTION(module);
    add_one();
    Py_END_CRITICAL_SECTION();
#else
    add_one();
#endif
    Py_RETURN_NONE;
}

/* It takes the mutex with the GIL, and the GIL with the mutex. */
static PyObject *flush(PyObject *module, PyObject *nothing) {
    pthread_mutex_lock(&log_mutex);
    Py_BEGIN_ALLOW_THREADS count = count + 1;
    Py_END_ALLOW_THREADS pthread_mutex_unlock(&log_mutex);
    Py_RETURN_NONE;
}

static PyObject *value(PyObject *module, PyObject *nothing) { return PyLong_FromLong(count); }

#define METHOD(name) {#name, name, METH_NOARGS}
static PyMethodDef methods[] = {
    METHOD(add),   METHOD(add_without_the_gil), METHOD(add_around_a_wait), METHOD(add_in_a_critical_section),
    METHOD(flush), METHOD(value),               {NULL},
};
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tally", NULL, -1, methods};

PyMODINIT_FUNC PyInit_tally(void) {
    PyObject *module = PyModule_Create(&definition);
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return module;
}
