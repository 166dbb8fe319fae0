"""The sources that have a weight for each value or word. In regression they correct the anchor."""

cimport cython

from stochad._core.auto.additive cimport AdditiveModel
from stochad._core.auto.hashed cimport HashedModel
from stochad._core.auto.source cimport Lesson, Scene, Source
from stochad._core.auto.words cimport WordModel

import numpy as np


cdef class HashedSource(Source):
    cdef HashedModel model

    cdef int predict(self, const double* x) except -1 nogil:
        self.model.predict(x)
        if self.scene.is_regression:
            self.scene.views[0, self.place] = self.model.scores[0]
        else:
            self.show(0, self.model.scores.data(), 1)
        return 0

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        if not self.scene.is_regression:
            return self.model.learn_classes(x, lesson.target, lesson.value)
        cdef double error = lesson.value - self.scene.anchor - self.model.scores[0]
        cdef double weight = lesson.weight * self.scene.influence(&self.scene.anchor_miss, error)
        return self.model.learn_error(x, error, weight)

    def grow(self, width, outputs):
        self.model.grow(width, outputs)

    def state(self):
        return self.model.state()

    def frozen_state(self):
        return self.model.frozen_state()

    def restore(self, state):
        self.model.restore(state)


@cython.final
cdef class Additive(HashedSource):
    def __init__(self, Scene scene not None, width, size, params):
        super().__init__(scene, "additive")
        self.model = AdditiveModel(width, scene.outputs, size, params)
        self.price = self.params.additive_price
        self.corrects_anchor = True

    def parts(self, weights, columns):
        return {"an additive model": weights[0]}


@cython.final
cdef class Words(HashedSource):
    """For classes, its second view comes from the counts of each word in each class."""

    cdef double[::1] evidence

    def __init__(self, Scene scene not None, extras, size, params):
        super().__init__(scene, "words", 1 if scene.is_regression else 2)
        prior = self.params.target_word_prior if scene.is_regression else self.params.word_prior
        self.model = WordModel(extras, scene.outputs, size, prior, params)
        self.corrects_anchor = True
        self.grow(0, scene.outputs)

    cdef int predict(self, const double* x) except -1 nogil:
        cdef Py_ssize_t label
        HashedSource.predict(self, x)
        if self.scene.is_regression:
            return 0
        if self.model.features.empty():
            for label in range(self.scene.outputs):
                self.scene.views[label, self.place + 1] = 0
        else:
            (<WordModel>self.model).weigh_counts(&self.scene.frequencies[0], &self.evidence[0])
            self.show(1, &self.evidence[0], self.params.count_scale)
        return 0

    cdef int learn(self, const double* x, const Lesson* lesson) except -1 nogil:
        HashedSource.learn(self, x, lesson)
        if not self.scene.is_regression:
            (<WordModel>self.model).count(lesson.label, lesson.value)
        return 0

    def grow(self, width, outputs):
        super().grow(width, outputs)
        self.evidence = np.zeros(outputs)

    def has_learned(self):
        return (<WordModel>self.model).rows > 0

    def parts(self, weights, columns):
        words = self.model.describe()
        return {words: weights.sum()} if words else {}
